host: example.test
timeout: 10s
