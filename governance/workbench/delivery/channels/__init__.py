"""The ways out of Steward. Only a job uses them, through `delivery.outbox`."""
