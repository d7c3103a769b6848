"""Points and polygons are found where their authors drew them."""

import json
import math
import random

import pytest
import shapely

from bothways.connectors.solr import geometry

TRIANGLE = [[10, 10], [10, 14], [14, 10], [10, 10]]  # clockwise
SHAPES = {
    "clockwise": json.dumps(
        {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [TRIANGLE]}}
    ),
    "holed": "SRID=4326;POLYGON Z((20 20 1,30 20 1,30 30 1,20 31 1,20 20 1),(24 24 1,26 24 1,26 26 1,24 26 1,24 24 1))",
    "fiji": "POLYGON((177 -19,177 -16,-178 -16,-179 -19,177 -19))",
    "wide": "POLYGON((0 40,60 40,61 50,0 50,0 40))",
    "pair": "MULTIPOLYGON(((-50 0,-49 0,-49 1,-50 0)),((-60 0,-59 0,-59 1,-60 0)))",
    "wells": "MULTIPOINT((-100 5),(-101 5))",
    "antarctica": "POLYGON((-180 -90,180 -90,180 -70,-180 -70,-180 -90))",
}


async def test_searching_by_box_polygon_and_distance(site):
    site.route |= {"location": {"shape": "cm:description"}, "text": "background"}
    for name, shape in SHAPES.items():
        site.a.file(name, **{"cm:description": shape})
    site.a.file("sydney", **{"cm:latitude": "-33.86", "cm:longitude": "151.21"})
    await site.sync()
    for question, expected in [
        ({"near": "11,11,1"}, ["clockwise"]),
        ({"near": "-33.9,151.2,10"}, ["sydney"]),
        ({"near": "-33.9,151.2,2"}, []),
        ({"near": "25,25,10"}, []),
        ({"near": "22,22,10"}, ["holed"]),
        ({"near": "41,30,1"}, ["wide"]),
        ({"near": "52,30,1"}, []),
        ({"near": "-80,7,1"}, ["antarctica"]),
        ({"box": "179,-18,-179.9,-17"}, ["fiji"]),
        ({"box": "-61,-1,-58,2"}, ["pair"]),
        ({"box": "-56,-1,-54,2"}, []),
        ({"box": "-102,4,-100.5,6"}, ["wells"]),
        ({"box": "-180,-90,180,90"}, sorted([*SHAPES, "sydney"])),
        ({"polygon": "POLYGON((150 -35,151 -30,153 -35,150 -35))"}, ["sydney"]),
    ]:
        assert await site.found(**question) == expected, question


async def test_solr_agrees_with_shapely_on_random_polygons(plain):
    draw, polygons = random.Random(1), {}
    plain.route["location"] = {"shape": "cm:description"}
    for number in range(12):
        x, y, turn = draw.uniform(-20, 20), draw.uniform(30, 55), draw.choice([1, -1])
        spokes = [(turn * step * math.tau / 7, draw.uniform(2, 15)) for step in range(7)]
        polygons[str(number)] = shapely.Polygon([(x + r * math.cos(a), y + r * math.sin(a)) for a, r in spokes])
        plain.a.file(str(number), **{"cm:description": polygons[str(number)].wkt})
    await plain.sync()
    for _ in range(15):
        spot = shapely.Point(draw.uniform(-25, 25), draw.uniform(25, 60))
        if all(polygon.exterior.distance(spot) > 0.02 for polygon in polygons.values()):
            inside = sorted(name for name, polygon in polygons.items() if polygon.contains(spot))
            assert await plain.found(near=f"{spot.y},{spot.x},0.1") == inside


async def test_a_bad_shape_parks_its_document_with_the_reason(plain):
    plain.route["location"] = {"shape": "cm:description"}
    plain.a.file("bow", **{"cm:description": "POLYGON((0 0,10 10,10 0,0 10,0 0))"})
    await plain.sync("needs attention")
    assert await plain.troubles() == ["bow: cm:description: the polygon is not valid: Self-intersection[5 5]"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("POINT(190 0)", "not on the globe"),
        ("POINT(334000 6250000)", "not on the globe"),
        ("POINT(nan 1)", "not on the globe"),
        ("SRID=28356;POINT(1 1)", "only WGS 84"),
        ("POLYGON EMPTY", "empty"),
        ("POLYGON((0 0,1 1,2 2,0 0))", "not valid"),
        ("POLYGON((0 80,120 80,-120 80,0 80))", "round a pole"),
        ("LINESTRING(0 0,1 1)", "only points and polygons"),
        ("{", "neither WKT nor GeoJSON"),
        ("Sydney", "neither WKT nor GeoJSON"),
    ],
)
def test_shapes_that_are_refused(text, reason):
    with pytest.raises(ValueError, match=reason):
        geometry.shape(text)
