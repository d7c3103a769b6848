<?xml version="1.0" encoding="UTF-8"?>
<!-- Bothways uploads this to Data Dictionary/Models before its first write. -->
<model name="bw:model" xmlns="http://www.alfresco.org/model/dictionary/1.0">
  <description>The marks that Bothways leaves on the nodes it syncs</description>
  <version>1.0</version>
  <imports>
    <import uri="http://www.alfresco.org/model/dictionary/1.0" prefix="d"/>
  </imports>
  <namespaces>
    <namespace uri="urn:bothways:model:1.0" prefix="bw"/>
  </namespaces>
  <!-- Every property must stay indexed: the change feed leaves out those that are not. -->
  <aspects>
    <aspect name="bw:stamped">
      <title>Synced by Bothways</title>
      <properties>
        <property name="bw:stamps">
          <title>Origin and real authors, per route</title>
          <type>d:text</type>
          <protected>true</protected>
          <multiple>true</multiple>
        </property>
        <property name="bw:mirror">
          <title>The last lock mirrored from another repository</title>
          <type>d:text</type>
          <protected>true</protected>
        </property>
      </properties>
    </aspect>
    <aspect name="bw:noticed">
      <title>Bothways notice</title>
      <properties>
        <property name="bw:notice">
          <title>Not synced because</title>
          <type>d:text</type>
        </property>
      </properties>
    </aspect>
    <aspect name="bw:catalogued">
      <title>In the library catalogue</title>
      <properties>
        <property name="bw:catalogueKey">
          <title>Record key</title>
          <type>d:text</type>
        </property>
      </properties>
    </aspect>
    <aspect name="bw:selected">
      <title>Sync with Bothways</title>
      <description>On routes with "select: aspect", this node and all below it sync</description>
    </aspect>
  </aspects>
</model>
