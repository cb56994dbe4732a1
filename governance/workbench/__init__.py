"""What analysts build on top of the gateway: saved queries, exports, marts, quality rules, lineage and schedules."""
