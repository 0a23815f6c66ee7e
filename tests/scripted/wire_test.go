package scripted

import (
	"fmt"
	"testing"
)

// The expected messages are those of YugabyteDB's own TestPgReplicationSlot.
func TestMessagesAreYugabyteDBsByteForByte(t *testing.T) {
	update := change{op: "UPDATE", tuples: parseTuples("N[1,updated_abcd,u]"), table: table{OID: 0x4000, Quoted: "public.t1", Columns: []column{
		{Quoted: "a", TypeName: "integer"}, {Quoted: "b", TypeName: "text"}, {Quoted: "c", TypeName: "boolean"},
	}}}
	if got, want := fmt.Sprintf("%X", update.binary()), "55"+"00004000"+"4E"+"0003"+"740000000131"+"740000000C757064617465645F61626364"+"75"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := string(update.text()), "table public.t1: UPDATE: a[integer]:1 b[text]:'updated_abcd' c[boolean]:unchanged-toast-datum"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
