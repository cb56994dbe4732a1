"""Turns and threads as their owner starts, confirms, stops and reads them."""
