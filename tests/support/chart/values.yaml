tag: v1
pool: large
zones: eu,us,apac
password: made-up-one
checksum: true
migrate: false
workerTag: ""
