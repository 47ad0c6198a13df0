<?xml version="1.0" encoding="UTF-8"?>
<OpenSearchDescription xmlns="http://a9.com/-/spec/opensearch/1.1/">
  <ShortName>artour</ShortName>
  <Description>Search the pages that artour has saved</Description>
  <InputEncoding>UTF-8</InputEncoding>
  <Url type="text/html" method="get" template="{{ home }}/search/?q={searchTerms}"/>
</OpenSearchDescription>
