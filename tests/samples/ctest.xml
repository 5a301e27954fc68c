<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="6"
	failures="0"
	disabled="1"
	skipped="4"
	hostname=""
	time="0"
	timestamp="2027-01-02T16:58:39"
	>
	<testcase name="good" classname="good" time="0.00370055" status="run">
		<system-out></system-out>
	</testcase>
	<testcase name="unbuilt" classname="unbuilt" time="0" status="notrun">
		<skipped message="Unable to find executable"/>
		<system-out>Unable to find executable: /opt/unbuilt</system-out>
	</testcase>
	<testcase name="skips" classname="skips" time="0.00672018" status="notrun">
		<skipped message="SKIP_RETURN_CODE=77"/>
		<system-out></system-out>
	</testcase>
	<testcase name="says" classname="says" time="0.00395982" status="notrun">
		<skipped message="SKIP_REGULAR_EXPRESSION_MATCHED"/>
		<system-out>nogpu
</system-out>
	</testcase>
	<testcase name="off" classname="off" time="0" status="disabled">
		<system-out>Disabled</system-out>
	</testcase>
	<testcase name="nofile" classname="nofile" time="0" status="notrun">
		<skipped message="Required Files Missing"/>
		<system-out>Unable to find required file: /opt/input</system-out>
	</testcase>
</testsuite>
