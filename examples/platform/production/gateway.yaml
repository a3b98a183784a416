host: shop.example.test
