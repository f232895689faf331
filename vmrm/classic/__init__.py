"""The classic policy: equal shares of what CP can spare, and never less than the floor."""
