<?xml version="1.0" encoding="UTF-8"?>
<model name="bwt:model" xmlns="http://www.alfresco.org/model/dictionary/1.0">
  <imports>
    <import uri="http://www.alfresco.org/model/dictionary/1.0" prefix="d"/>
    <import uri="http://www.alfresco.org/model/content/1.0" prefix="cm"/>
  </imports>
  <namespaces><namespace uri="urn:bothways:test" prefix="bwt"/></namespaces>
  <types>
    <type name="bwt:report">
      <parent>cm:content</parent>
      <properties>
        <property name="bwt:state"><type>d:text</type><default>draft</default></property>
      </properties>
    </type>
  </types>
  <aspects>
    <aspect name="bwt:values">
      <properties>
        <property name="bwt:text"><type>d:text</type></property>
        <property name="bwt:mltext"><type>d:mltext</type></property>
        <property name="bwt:int"><type>d:int</type></property>
        <property name="bwt:long"><type>d:long</type></property>
        <property name="bwt:float"><type>d:float</type></property>
        <property name="bwt:double"><type>d:double</type></property>
        <property name="bwt:boolean"><type>d:boolean</type></property>
        <property name="bwt:date"><type>d:date</type></property>
        <property name="bwt:datetime"><type>d:datetime</type></property>
        <property name="bwt:locale"><type>d:locale</type></property>
        <property name="bwt:period"><type>d:period</type></property>
        <property name="bwt:qname"><type>d:qname</type></property>
        <property name="bwt:noderef"><type>d:noderef</type></property>
        <property name="bwt:any"><type>d:any</type></property>
        <property name="bwt:texts"><type>d:text</type><multiple>true</multiple></property>
        <property name="bwt:mltexts"><type>d:mltext</type><multiple>true</multiple></property>
        <property name="bwt:ints"><type>d:int</type><multiple>true</multiple></property>
        <property name="bwt:doubles"><type>d:double</type><multiple>true</multiple></property>
        <property name="bwt:datetimes"><type>d:datetime</type><multiple>true</multiple></property>
        <property name="bwt:noderefs"><type>d:noderef</type><multiple>true</multiple></property>
      </properties>
    </aspect>
    <aspect name="bwt:graded">
      <properties>
        <property name="bwt:grade"><type>d:int</type><default>3</default></property>
      </properties>
    </aspect>
    <aspect name="bwt:secretive">
      <properties>
        <property name="bwt:unindexed"><type>d:text</type><index enabled="false"/></property>
      </properties>
    </aspect>
    <aspect name="bwt:bare"/>
  </aspects>
</model>
