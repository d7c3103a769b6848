"""From WKT or GeoJSON to a shape that Solr reads as its author meant it.

Solr accepts any ring. It takes a clockwise one for the rest of the globe, lets a self-crossing one match everything,
and bends long edges into great circles.
"""

import json
import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import shapely
from shapely.geometry.base import BaseGeometry

MOST_VERTICES = 20_000
_STEP = 0.5  # degrees; an edge this short is as good as straight
Ring = list[tuple[float, float]]


def point(latitude: float, longitude: float) -> str:
    """Like every function here, it raises ValueError, with the reason."""
    _check([(longitude, latitude)])
    return f"POINT({longitude!r} {latitude!r})"


def box(west: float, south: float, east: float, north: float) -> str:
    """A box whose west is east of its east crosses the date line."""
    _check([(west, south), (east, north)])
    if south > north:
        raise ValueError("a box is west, south, east, north, and this one's south is above its north")
    return f"ENVELOPE({west!r},{east!r},{north!r},{south!r})"


def shape(text: str) -> str:
    geometry = shapely.force_2d(_parsed(text.strip().lstrip("\ufeff")))
    if geometry.is_empty:
        raise ValueError("the shape is empty")
    if shapely.get_num_coordinates(geometry) > MOST_VERTICES:
        raise ValueError(f"the shape has more than {MOST_VERTICES:,} vertices; simplify it")
    _check(shapely.get_coordinates(geometry).tolist())
    parts = list(_parts(geometry))
    if len(parts) == 1 and isinstance(parts[0], shapely.Polygon) and (bounds := _as_box(parts[0])):
        return box(*bounds)
    texts = [point(part.y, part.x) if isinstance(part, shapely.Point) else _polygon(part) for part in parts]
    return texts[0] if len(texts) == 1 else f"GEOMETRYCOLLECTION({','.join(texts)})"


def _parsed(text: str) -> BaseGeometry:
    try:
        if not text.startswith("{"):
            if system := re.match(r"SRID=(\d+);", text, re.IGNORECASE):
                _check_system(system[1])
            return shapely.from_wkt(text[system.end() :] if system else text)
        if crs := json.loads(text).get("crs"):
            _check_system(str(crs))
        return shapely.from_geojson(text)
    except (shapely.errors.ShapelyError, json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"it is neither WKT nor GeoJSON ({str(error)[:200]})") from error


def _check_system(name: str) -> None:
    if not re.search(r"\b(4326|CRS84)\b", name):
        raise ValueError(f"its coordinate system is {name[:100]}, and only WGS 84 (4326) is understood")


def _check(points: Iterable[Sequence[float]]) -> None:
    for x, y in points:
        if not (-180 <= x <= 180 and -90 <= y <= 90):
            raise ValueError(f"longitude {x} and latitude {y} are not on the globe")


def _parts(geometry: BaseGeometry) -> Iterable[shapely.Point | shapely.Polygon]:
    if isinstance(geometry, shapely.Point | shapely.Polygon):
        yield from [] if geometry.is_empty else [geometry]
    elif isinstance(geometry, shapely.MultiPoint | shapely.MultiPolygon | shapely.GeometryCollection):
        for part in geometry.geoms:
            yield from _parts(part)
    else:
        raise ValueError(f"it is a {geometry.geom_type}, and only points and polygons are indexed")


def _unwrapped(ring: shapely.LinearRing, near: float | None = None) -> Ring:
    """Each edge goes the short way round, unless it spans the map from one side to the other."""
    points = [(x, y) for x, y, *_ in ring.coords]
    turn = 0.0 if near is None else 360 * round((near - points[0][0]) / 360)
    found = [(points[0][0] + turn, points[0][1])]
    for (before, _), (x, y) in pairwise(points):
        if 180 < abs(x - before) < 360:
            turn -= math.copysign(360, x - before)
        found.append((x + turn, y))
    if found[0] != found[-1]:
        raise ValueError("a ring goes round a pole, or has an edge of over 180 degrees; split it")
    return found


def _as_box(polygon: shapely.Polygon) -> tuple[float, float, float, float] | None:
    flat = shapely.Polygon(_unwrapped(polygon.exterior))
    if polygon.interiors or not (flat.is_valid and flat.area and flat.equals(flat.envelope)):
        return None
    west, south, east, north = flat.bounds
    return _wrapped(west), south, _wrapped(east), north


def _wrapped(x: float) -> float:
    return x if -180 <= x <= 180 else round(x - math.copysign(360, x), 10)


def _polygon(polygon: shapely.Polygon) -> str:
    shell = _unwrapped(polygon.exterior)
    west, east = min(shell)[0], max(shell)[0]
    flat = shapely.Polygon(shell, [_unwrapped(hole, (west + east) / 2) for hole in polygon.interiors])
    if not flat.is_valid:
        raise ValueError(f"the polygon is not valid: {shapely.is_valid_reason(flat)}")
    if east - west >= 360:
        raise ValueError("the polygon goes all round the globe; split it")
    flat = shapely.segmentize(shapely.orient_polygons(shapely.remove_repeated_points(flat)), _STEP)
    rings = (",".join(f"{_wrapped(x)!r} {y!r}" for x, y in ring.coords) for ring in (flat.exterior, *flat.interiors))
    return f"POLYGON(({'),('.join(rings)}))"
