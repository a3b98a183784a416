host: staging.example.test
timeout: 30s
