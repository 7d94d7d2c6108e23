domain: flood
descriptors:
- key: api_key
  rate_limit: {unit: day, requests_per_unit: 1}
