-- The sample database. To make it again: rm surveys.db; sqlite3 surveys.db < surveys.sql
PRAGMA page_size = 1024;
CREATE TABLE surveys (
    id INTEGER PRIMARY KEY,
    title TEXT NOT NULL,
    district TEXT NOT NULL,
    surveyed TEXT NOT NULL,
    plan TEXT NOT NULL,
    footprint TEXT,  -- in metres: GDA2020, MGA zone 54
    changed TEXT NOT NULL
);
CREATE INDEX surveys_changed ON surveys (changed, id);
INSERT INTO surveys VALUES
    (1, 'Boundary survey of the northern park', 'North', '2018-03-14', 'north-park.txt',
     'POLYGON ((280000 6135000, 280800 6135000, 280800 6135600, 280000 6135600, 280000 6135000))', '2024-01-10 09:00:00'),
    (2, 'Flood levels along the river', 'North', '2021-08-02', 'river.txt',
     'POLYGON ((279000 6133500, 282000 6133900, 282000 6134200, 279000 6133800, 279000 6133500))', '2024-01-10 09:00:00'),
    (3, 'Dune erosion at the western beach', 'West', '2021-11-23', 'dunes.txt',
     'POLYGON ((271500 6128000, 271900 6128000, 271700 6131000, 271300 6131000, 271500 6128000))', '2024-02-01 16:30:00');
