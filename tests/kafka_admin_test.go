package tests

import "testing"

func TestKafkaReplicatIsDecommissioned(t *testing.T) {
	s := newStream(t, numbered)
	s.capture("INSERT INTO t VALUES (1)")
	s.run("admin", "-c", "START REPLICAT rshop")
	s.awaitIDs(1)
	s.refused("nothing collides", "admin", "-c", "SEND REPLICAT rshop, HANDLECOLLISIONS")
	s.mentions(s.run("admin", "-c", "STOP REPLICAT rshop", "-c", "DECOMMISSION REPLICAT rshop !"), "its checkpoint in Kafka")
	s.run("admin", "-c", "ADD REPLICAT rshop, EXTTRAIL dirdat/sa")
	s.send()
	s.expect("t", `c null {"id":1}`, `c null {"id":1}`)
}
