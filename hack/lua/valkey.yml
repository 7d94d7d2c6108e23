# What the store gives a script, and what it takes away, for the linter.
base: lua51
globals:
  KEYS: {any: true}
  ARGV: {any: true}
  redis.VALKEY_VERSION_NUM: {property: read-only}
  redis.acl_check_cmd: {args: [{type: string}, {type: "...", required: false}], must_use: true}
  redis.call: {args: [{type: string}, {type: "...", required: false}]}
  redis.pcall: {args: [{type: string}, {type: "...", required: false}]}
  struct.pack: {args: [{type: string}, {type: "..."}], must_use: true}
  struct.unpack: {args: [{type: string}, {type: string}, {type: number, required: false}], must_use: true}
  print: {removed: true}
  require: {removed: true}
