"""What runs beside the web server: Celery's workers and beat, the scheduler, and the stand-ins for Redis."""
