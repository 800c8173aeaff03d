from tests.support.project import Project
from tests.support.waiting import until
from tocsin.project.templates import create_project


def test_the_demo_loads_a_file_that_is_dropped_in_its_landing_folder(tmp_path, serve):
    demo = Project(tmp_path / "demo")
    create_project(demo.root, "demo")
    server = serve(on=demo)
    server.trigger("supplier files", waiting_for="waiting for new files in landing/ (*.csv)")

    demo.write("landing/market.csv", demo.read("market.csv"))

    [run] = until(lambda: server.items("/runs", pipeline="deliveries"))
    assert server.logs(server.ended(run["id"])) == "Loaded 3 rows from market.csv\n"
