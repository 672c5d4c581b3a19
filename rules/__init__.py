"""What can be computed: the domain's types, measurement and the policy. No I/O, no clock, no model."""
