import re
import subprocess
import sys

from tests.support.service import small_spec

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
TINY_LIMITS = {"max_points": 10, "max_trials": 30, "max_nodes": 500, "max_trial_seconds": 1}


def test_the_docs_page_needs_nothing_from_elsewhere(service):
    addresses = re.findall(r'(?:href|src)="([^"]+)"', service.http.get("/docs").text)
    assert len(addresses) == 3
    assert all(re.match(r"/\w", address) and service.http.get(address).is_success for address in addresses)


def test_every_example_runs(service):
    body = service.get("/openapi.json")["paths"]["/experiments"]["post"]["requestBody"]
    examples = body["content"]["application/json"]["examples"]
    assert {example["value"].get("kind") for example in examples.values()} == {None, "threshold", "train"}
    for example in examples.values():
        assert service.run(example["value"])["results"]["rows"]


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(cluster, tmp_path):
    """On Postgres, which refuses more than SQLite does. With an empty mirror, nothing is downloaded."""
    api = cluster.start_api(dataset_mirror=tmp_path, **TINY_LIMITS)
    worker = cluster.start_worker(wait=False)
    job_id = api.wait(api.submit(small_spec(keep=["edges"], models=["gcn"])))["id"]
    worker.stop()
    (tmp_path / "schemathesis.toml").write_text(
        f'[[operations]]\ninclude-method = "GET"\nparameters = {{ "path.job_id" = "{job_id}" }}\n'
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.url}/openapi.json", "--checks", CHECKS]
    options = ["--seed", "1", "--max-examples", "10", "--phases", "examples,fuzzing", "--no-color"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in api.log
