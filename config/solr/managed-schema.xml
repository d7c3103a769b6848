<?xml version="1.0" encoding="UTF-8"?>
<!-- The fields that every collection has. Bothways adds those of a route's `fields:` through the Schema API. -->
<schema name="bothways" version="1.7">
  <uniqueKey>id</uniqueKey>

  <fieldType name="string" class="solr.StrField" sortMissingLast="true"/>
  <fieldType name="boolean" class="solr.BoolField" sortMissingLast="true"/>
  <fieldType name="integer" class="solr.LongPointField" sortMissingLast="true"/>
  <fieldType name="number" class="solr.DoublePointField" sortMissingLast="true"/>
  <fieldType name="date" class="solr.DatePointField" sortMissingLast="true"/>
  <fieldType name="text" class="solr.TextField" positionIncrementGap="100">
    <analyzer>
      <tokenizer name="standard"/>
      <filter name="lowercase"/>
      <filter name="asciiFolding"/>
    </analyzer>
  </fieldType>
  <!-- "Q1_plan.v2.pdf" is found by "plan". -->
  <fieldType name="name" class="solr.TextField">
    <analyzer>
      <charFilter name="patternReplace" pattern="[._]" replacement=" "/>
      <tokenizer name="standard"/>
      <filter name="lowercase"/>
      <filter name="asciiFolding"/>
    </analyzer>
  </fieldType>
  <!-- The term "/a/b" finds that path and all below it. -->
  <fieldType name="path" class="solr.TextField" omitNorms="true" omitTermFreqAndPositions="true">
    <analyzer type="index">
      <tokenizer name="pathHierarchy" delimiter="/"/>
    </analyzer>
    <analyzer type="query">
      <tokenizer name="keyword"/>
    </analyzer>
  </fieldType>
  <fieldType name="geo" class="solr.RptWithGeometrySpatialField" spatialContextFactory="Geo3D" planetModel="WGS84"
             geo="true" prefixTree="s2" distanceUnits="kilometers"/>

  <!-- Bookkeeping. What is removed leaves a stub with `deleted` for some minutes, to refuse a late write. -->
  <field name="id" type="string" required="true" docValues="true"/>
  <field name="_version_" type="integer" indexed="false" stored="false"/>
  <field name="serial" type="integer" required="true" indexed="false"/>
  <field name="route" type="string"/>
  <field name="digest" type="string" indexed="false" stored="false"/>
  <field name="deleted" type="date"/>
  <field name="text_of" type="string" indexed="false" docValues="false"/>
  <field name="text_wanted" type="string" indexed="false" docValues="false"/>

  <!-- Permissions. Names are percent-encoded. -->
  <field name="acl" type="string"/>
  <field name="owner" type="string"/>
  <field name="readers" type="string" multiValued="true"/>
  <field name="denied" type="string" multiValued="true"/>

  <!-- The node. -->
  <field name="node" type="string" docValues="false"/>
  <field name="name" type="name"/>
  <field name="path" type="path"/>
  <field name="ancestors" type="string" multiValued="true" docValues="false"/>
  <field name="folder" type="boolean"/>
  <field name="type" type="string"/>
  <field name="aspects" type="string" multiValued="true"/>
  <field name="tags" type="string" multiValued="true"/>
  <field name="mime" type="string"/>
  <field name="size" type="integer"/>
  <field name="version" type="string"/>
  <field name="creator" type="string"/>
  <field name="created" type="date"/>
  <field name="modifier" type="string"/>
  <field name="modified" type="date"/>
  <field name="title" type="text"/>
  <field name="description" type="text"/>
  <field name="author" type="string"/>
  <field name="location" type="geo"/>
  <!-- The values of all other text properties; and the text of the content, or why there is none. -->
  <field name="properties" type="text" multiValued="true"/>
  <field name="text" type="text"/>
  <field name="text_error" type="string" docValues="false"/>
</schema>
