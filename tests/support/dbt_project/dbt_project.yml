name: bank
profile: bank
flags:
  send_anonymous_usage_stats: false
