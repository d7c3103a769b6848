<?xml version="1.0" encoding="UTF-8"?>
<!-- The configuration of each collection that Bothways creates, for documents and for permissions alike. -->
<config>
  <luceneMatchVersion>10.0</luceneMatchVersion>
  <codecFactory class="solr.SchemaCodecFactory"/>
  <schemaFactory class="ManagedIndexSchemaFactory">
    <bool name="mutable">true</bool>
  </schemaFactory>

  <updateHandler class="solr.DirectUpdateHandler2">
    <updateLog/>
    <autoCommit>
      <maxTime>15000</maxTime>
      <openSearcher>false</openSearcher>
    </autoCommit>
    <!-- Bothways asks for a sooner one with each write. -->
    <autoSoftCommit>
      <maxTime>3000</maxTime>
    </autoSoftCommit>
  </updateHandler>

  <!-- It must be the default chain: one named in a request is skipped for documents forwarded to another shard. -->
  <updateRequestProcessorChain name="bothways" default="true">
    <!-- One bad document does not fail its batch. -->
    <processor class="solr.TolerantUpdateProcessorFactory">
      <int name="maxErrors">-1</int>
    </processor>
    <!-- A late write does not replace a newer one. -->
    <processor class="solr.DocBasedVersionConstraintsProcessorFactory">
      <str name="versionField">serial</str>
    </processor>
    <processor class="solr.DistributedUpdateProcessorFactory"/>
    <processor class="solr.RunUpdateProcessorFactory"/>
  </updateRequestProcessorChain>

  <query>
    <filterCache size="512" autowarmCount="0"/>
    <queryResultCache size="512" autowarmCount="0"/>
    <enableLazyFieldLoading>true</enableLazyFieldLoading>
  </query>

  <requestDispatcher>
    <httpCaching never304="true"/>
  </requestDispatcher>

  <requestHandler name="/select" class="solr.SearchHandler">
    <lst name="defaults">
      <str name="echoParams">none</str>
      <str name="df">text</str>
    </lst>
    <lst name="appends">
      <str name="fq">-deleted:*</str>
    </lst>
  </requestHandler>
  <requestHandler name="/with-deleted" class="solr.SearchHandler"/>
</config>
