"""Requests made up from the OpenAPI description, valid and not."""

import json
import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from api.rest import api as rest
from curation.truths import request_review
from iris_truths.wsgi import application
from owners.changes import ASSISTANT
from tests.api_client import ApiClient, keep_connection_open
from tests.factories import create_truth

EXAMPLES = int(os.getenv("FUZZ_EXAMPLES", "8"))
DESCRIPTION = json.loads(json.dumps(rest.get_openapi_schema(path_prefix="api/v1/")))
for methods in DESCRIPTION["paths"].values():
    for described in methods.values():
        del described["security"]  # or many of the requests would only be about a spoilt key
SCHEMA = schemathesis.openapi.from_dict(DESCRIPTION)
SCHEMA.app = application
OPERATIONS = [result.ok() for result in SCHEMA.get_all_operations()]


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
def test_responses_conform_to_the_schema_without_a_500(ada, operation):
    truth = create_truth(ada, "Lives in Texas", evidence="I live in Texas")
    rows = {
        "truth": truth,
        "memor": truth.evidence.get(),
        "conflict": request_review(truth, "Is away", ASSISTANT),
    }
    real = next((str(row.pk) for kind, row in rows.items() if kind in operation.path), None)
    headers = ApiClient(None, named="ada").headers
    modes = schemathesis.GenerationMode

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy() | operation.as_strategy(modes.NEGATIVE), st.booleans())
    def check(case, with_real_id):
        for part in (case.path_parameters, case.body):
            if real and with_real_id and isinstance(part, dict) and "id" in part:
                part["id"] = real
        reply = case.call(headers=headers)
        assert reply.status_code != 401
        case.validate_response(reply, checks=[not_a_server_error, response_schema_conformance])

    with keep_connection_open():
        check()
