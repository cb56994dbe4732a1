"""From a service's error to a reviewed pull request."""
