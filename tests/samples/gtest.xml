<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="1" disabled="1" errors="0" time="0" timestamp="2027-01-02T11:43:11.906" name="AllTests">
  <testsuite name="Ring" tests="4" failures="1" disabled="1" skipped="1" errors="0" time="0" timestamp="2027-01-02T11:43:11.906">
    <testcase name="Passes" file="t.cc" line="2" status="run" result="completed" time="0" timestamp="2027-01-02T11:43:11.906" classname="Ring" />
    <testcase name="Fails" file="t.cc" line="3" status="run" result="completed" time="0" timestamp="2027-01-02T11:43:11.906" classname="Ring">
      <failure message="t.cc:3&#x0A;Expected equality of these values:&#x0A;  1&#x0A;  2&#x0A;tokens differ" type=""><![CDATA[t.cc:3
Expected equality of these values:
  1
  2
tokens differ]]></failure>
    </testcase>
    <testcase name="Skips" file="t.cc" line="4" status="run" result="skipped" time="0" timestamp="2027-01-02T11:43:11.907" classname="Ring">
      <skipped message="t.cc:4&#x0A;no device"><![CDATA[t.cc:4
no device]]></skipped>
    </testcase>
    <testcase name="DISABLED_Off" file="t.cc" line="5" status="notrun" result="suppressed" time="0" timestamp="1970-01-01T00:00:00.000" classname="Ring" />
  </testsuite>
</testsuites>
