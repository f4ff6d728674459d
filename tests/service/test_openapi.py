"""Schemathesis sends generated requests, and holds each answer against the OpenAPI document."""

import subprocess
import sys

KEY = "k" * 20

CONFIG = """
seed = 1
headers = {{ Authorization = "Bearer {key}" }}
generation = {{ max-examples = 15, database = "none" }}

# A request can fit the schema and still name a species that the model lacks.
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "401", "404", "409", "422", "429"]

[[operations]]
include-method = "GET"
include-path-regex = "job_id"
parameters = {{ job_id = "{job}", index = 0, name = "{name}" }}
"""


def test_no_answer_is_a_fault_or_departs_from_the_document(rig):
    client = rig.api(api_keys=KEY, queue_limit=8, rate_limit=10**6)
    client.headers["authorization"] = f"Bearer {KEY}"
    rig.worker()
    request = {"species": rig.species, "name": "one", "formats": ["glb", "thumbnail"]}
    job = client.post("/generate?wait=60", json=request).json()["id"]
    (rig.folder / "schemathesis.toml").write_text(CONFIG.format(key=KEY, job=job, name="one.glb"))
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json"]

    done = subprocess.run(command, cwd=rig.folder, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 16" in done.stdout
