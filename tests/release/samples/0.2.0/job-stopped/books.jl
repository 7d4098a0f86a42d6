{"sku": "start", "title": "From start()", "price": "7.50"}
{"sku": "page-1", "title": "P\u00e1gina \"1\", for user=jane", "price": "7.50"}
{"sku": "page-2", "title": "P\u00e1gina \"2\", for user=jane", "price": "7.50"}
{"sku": "page-3", "title": "P\u00e1gina \"3\", for user=jane", "price": "7.50"}
{"sku": "page-4", "title": "P\u00e1gina \"4\", for user=jane", "price": "7.50"}
