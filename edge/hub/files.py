"""Positions as files for a spreadsheet or a map."""

import csv
import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

from edge.recordings.event_csv import spreadsheet_cell

_COLUMNS = ("id", "time", "label", "latitude", "longitude", "radius_m", "devices", "events")


def as_csv(positions: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    for position in positions:
        values = [position[column] for column in _COLUMNS]
        writer.writerow(spreadsheet_cell(" ".join(v) if isinstance(v, list) else v) for v in values)
    return text.getvalue()


def as_geojson(positions: Iterable[Mapping[str, Any]]) -> str:
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [each["longitude"], each["latitude"]]},
            "properties": {column: each[column] for column in _COLUMNS},
        }
        for each in positions
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})
