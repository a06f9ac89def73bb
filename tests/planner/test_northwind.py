"""The questions of examples/northwind, against their SQL, on made-up rows with null and unmatched references."""

import csv
import io
import random
import shlex
import shutil
import tomllib
from datetime import datetime, timedelta

import duckdb
import psycopg
import pytest

import flowkb
from tests.planner.test_tpch import comparable
from tests.support.flows import EXAMPLES

EXAMPLE = EXAMPLES / "northwind"
QUESTIONS = tomllib.loads((EXAMPLE / "questions.toml").read_text(encoding="utf-8"))
COUNTRIES = ["Germany", "France", "Brazil", "Japan", "Canada"]
LINES = """
CREATE VIEW lines AS
SELECT *, unitPrice::DECIMAL(10,2) * quantity * (1 - discount::DECIMAL(3,2)) AS total FROM order_details"""
POSTGRES_TABLES = {
    "orders": """
        "orderID" int, "customerID" varchar(5), "employeeID" int, "orderDate" timestamp, "requiredDate" timestamp,
        "shippedDate" timestamp, "shipVia" int, freight numeric(10,2), "shipCountry" text""",
    "order_details": '"orderID" int, "productID" int, "unitPrice" numeric(10,2), quantity int, discount numeric(3,2)',
}


def money(chance):
    return f"{chance.randrange(100, 9000) / 100:.2f}"


def moment(time):
    return f"{time:%Y-%m-%d %H:%M:%S}.000"


def made_order(chance, number):
    ordered = datetime(1996, 7, 1) + timedelta(days=chance.randrange(730))
    shipped = moment(ordered + timedelta(days=chance.randrange(40)))
    return {
        "orderID": number,
        # Customers 10 and 11 have no orders, and there is no shipper 4.
        "customerID": chance.choice([*(f"C{customer}" for customer in range(10)), "NULL"]),
        "employeeID": chance.choice([1, 2, 3, 4, 5, "NULL"]),
        "orderDate": moment(ordered),
        "requiredDate": moment(ordered + timedelta(days=28)),
        "shippedDate": chance.choice([shipped, shipped, shipped, "NULL"]),
        "shipVia": chance.randint(1, 4),
        "freight": money(chance),
        "shipCountry": chance.choice(COUNTRIES),
    }


def made_tables(chance):
    """For each table, its header and then its rows."""
    orders = [made_order(chance, number) for number in range(80)]
    lines = []
    for order in orders:
        for product in chance.sample(range(12), chance.randrange(5)):
            discount = chance.choice(["0", "0", "0.05", "0.25"])
            lines.append([order["orderID"], product, money(chance), chance.randint(1, 30), discount])
    products = []
    for number in range(12):
        stock = [chance.randrange(10), chance.randrange(10), chance.randrange(25), int(number % 4 == 0)]
        products.append([number, f"Product {number}", chance.randrange(4), chance.randrange(4), money(chance), *stock])
    employees = []
    for number, manager in enumerate(["NULL", 1, 1, 3, 3], start=1):
        title = "Manager" if number in (1, 3) else "Seller"
        employees.append([number, "Jo", f"Name {number}", title, moment(datetime(1992, 5, 1)), "Kent", "USA", manager])
    return {
        "categories": ["categoryID categoryName", [0, "Drinks"], [1, "Fish"], [2, "Grain"]],
        "suppliers": [
            "supplierID companyName city country",
            *([number, f"Supplier {number}", "Town", chance.choice(COUNTRIES[2:])] for number in range(4)),
        ],
        "products": [
            "productID productName supplierID categoryID unitPrice unitsInStock unitsOnOrder reorderLevel discontinued",
            *products,
        ],
        "customers": [
            "customerID companyName city country",
            *([f"C{number}", f"Customer {number}", "Town", COUNTRIES[number % 3]] for number in range(12)),
        ],
        "shippers": ["shipperID companyName", [1, "Air"], [2, "Rail"], [3, "Sea"]],
        "employees": ["employeeID firstName lastName title hireDate city country reportsTo", *employees],
        "regions": ["regionID regionDescription", [1, "East"], [2, "West"], [3, "North"]],
        "territories": ["territoryID territoryDescription regionID", ["01", "A", 1], ["02", "B", 1], ["03", "C", 2]],
        # One employee has two territories in a region, one has two regions, and two have none.
        "employee_territories": ["employeeID territoryID", [1, "01"], [1, "02"], [2, "02"], [2, "03"], [3, "03"]],
        "orders": [" ".join(orders[0]), *(order.values() for order in orders)],
        "order_details": ["orderID productID unitPrice quantity discount", *lines],
    }


@pytest.fixture(scope="module")
def northwind(tmp_path_factory):
    """The store's folder, and a connection that has the same tables."""
    folder = tmp_path_factory.mktemp("northwind")
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("data", ".kb"))
    (folder / "data").mkdir()
    flowkb.register(flowkb.init_store(folder / ".kb"), folder / "northwind.ttl")
    with duckdb.connect() as connection:
        for name, (header, *rows) in made_tables(random.Random(1)).items():
            path = folder / "data" / f"{name}.csv"
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([header.split(), *rows])
            connection.execute(f"CREATE TABLE {name} AS FROM read_csv(?, nullstr = 'NULL')", [str(path)])
        connection.execute(LINES)
        yield folder / ".kb", connection


@pytest.mark.parametrize("title", QUESTIONS)
@pytest.mark.usefixtures("always_validated")
def test_each_question_gives_the_rows_of_its_sql(kb, northwind, title):
    store, connection = northwind
    expected = comparable(connection.sql(QUESTIONS[title]["sql"]).fetchall())
    ran = kb(shlex.join(shlex.split(QUESTIONS[title]["command"])[1:]), "--format", "csv", "--store", store)
    assert comparable(list(csv.reader(io.StringIO(ran.ok())))[1:]) == expected != []
    assert "warning" not in ran.err


@pytest.mark.parametrize("group", ["customer_id", "employee_id", "shipped_date", "freight", "freight > 50"])
def test_postgresql_sets_totals_side_by_side_with_their_null_group(kb, northwind, postgres, group):
    store, _ = northwind
    kb("plan -o flow.xlm --goal", f"{group},sum(freight),revenue", "--store", store).ok()
    expected = flowkb.run(flowkb.open_store(store), "flow.xlm")
    sql = kb("flow convert flow.xlm --to sql --dialect postgres --store", store).ok()
    with psycopg.connect(postgres) as database:
        for table, columns in POSTGRES_TABLES.items():
            database.execute(f"CREATE TEMPORARY TABLE {table} ({columns})")
            with database.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER, NULL 'NULL')") as copy:
                copy.write((store.parent / "data" / f"{table}.csv").read_bytes())
        rows = database.execute(sql).fetchall()
    assert comparable(row[1:] for row in rows) == comparable(tuple(row)[1:] for row in expected)
