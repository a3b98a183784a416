host: eu.shop.example.test
