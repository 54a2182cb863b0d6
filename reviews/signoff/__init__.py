"""Sign-off: line review, waivers, what blocks a filing, and its three signatures."""
