"""Prints the OpenAPI document. Describing the routes takes no project, so none is opened."""

import json
from unittest.mock import Mock

from tocsin.server.app import create_app, openapi_document

print(json.dumps(openapi_document(create_app(Mock(), Mock()))))
