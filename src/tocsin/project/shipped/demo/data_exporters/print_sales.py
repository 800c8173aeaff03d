@data_exporter
def print_sales(sales, **kwargs):
    print(f"Sales on {sales['day']}")
    print(f"{'product':<10}{'units':>8}{'revenue':>14}")
    for product, units, cents in sales["rows"]:
        print(f"{product:<10}{units:>8,}{cents / 100:>14,.2f}")
