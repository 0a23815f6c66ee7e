package home

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trailgate/trailgate/internal/login"
	"github.com/trailgate/trailgate/internal/mysql"
	"github.com/trailgate/trailgate/trail"
)

func checkRecord[T any](t *testing.T, records Records[T], group string, want T) {
	t.Helper()
	got, err := records.Load(group)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%s: %v\n%s", records.path(group), err, diff)
	}
}

func TestVersion1RecordsOpenWhole(t *testing.T) {
	h := Home("testdata/v1")
	position, checkpointed := trail.CommitID{Epoch: 1, LSN: 0x1_02A4F0C7}, time.Date(2026, 3, 1, 14, 30, 0, 250e6, time.UTC)
	checkRecord(t, h.Registrations(), "eshop", Registration{
		Slot: "eshop_5f0c2d9a41b7e368", Plugin: "pgoutput", Publication: "eshop_5f0c2d9a41b7e368",
		Server:   Server{Kind: "postgresql", System: "7588012345678901234", Database: "shop"},
		Timeline: 1, Since: trail.CommitID{Epoch: 1, LSN: 0x1934A77}, Created: checkpointed,
		Tables: []KnownTable{{
			OID: 16384, Name: trail.Name{Schema: "public", Table: "old"}, Ancestors: []trail.Name{{Schema: "public", Table: "orders"}},
			Identity: trail.IdentityFull, Key: []string{"id"}, Columns: []string{"id", "note"}, Until: Point{LSN: 1 << 32},
		}},
	})
	checkRecord(t, h.Registrations(), "eyb", Registration{
		Slot: "eyb_0c2d9a41b7e3685f", Plugin: "yboutput", Server: Server{Kind: "yugabytedb", Database: "shop"},
		Since: trail.CommitID{Epoch: 1, LSN: 1}, Created: checkpointed,
		Stream: Stream{ID: "9c147e2f5a8d6b300b6f1c9e3d524a87", RetentionHours: 8, Refreshes: true, Publications: map[string]uint32{"shop": 16390}, Tables: map[uint32]StreamTable{
			16384: {Name: trail.Name{Schema: "public", Table: "orders"}, Identity: trail.IdentityChange, Storage: 16387, Read: true},
		}},
	})
	checkRecord(t, h.Extracts(), "eshop", Extract{
		Trails:   []Trail{{Prefix: "dirdat/sa", ID: "0b6f1c9e-3d52-4a87-9c14-7e2f5a8d6b30", Megabytes: 500, Synced: trail.Position{Seq: 3, Offset: 81920}}},
		Position: position, Timeline: 2, Heard: checkpointed, Committed: checkpointed, Begin: Point{LSN: 1 << 33},
		Run: Run{Running: true, Checkpointed: checkpointed, LagSeconds: 0.5},
	})
	pending := []Pending{{OID: 16384, Name: trail.Name{Schema: "a", Table: "b"}, Replaces: true}}
	checkRecord(t, h.Reloads(), "eload", pending)
	checkRecord(t, h.Extracts(), "eload", Extract{
		Position: trail.CommitID{Epoch: 1, LSN: 16, Step: 3}, LoadOnly: true, Loads: Loads{Ordered: true, Listed: Point{LSN: 32}, Tables: pending},
		Upcoming: &UpcomingLoads{From: trail.CommitID{Epoch: 1, LSN: 32}, Loads: Loads{Ordered: true}},
	})
	checkRecord(t, h.Replicats(), "rshop", Replicat{
		Trail: "dirdat/sa", Position: position, Run: Run{Failure: "the target has no such row", Checkpointed: checkpointed, LagSeconds: 2},
	})
	checkRecord(t, h.Replicats(), "rlate", Replicat{
		Trail: "dirdat/sa", Table: trail.Name{Schema: "ggadmin", Table: "checkpoints"}, Position: position, TrailID: "0b6f1c9e-3d52-4a87-9c14-7e2f5a8d6b30",
		At: trail.Position{Seq: 3, Offset: 400}, Committed: checkpointed, Begin: Start{After: trail.CommitID{Epoch: 2, LSN: 16}},
		Skipped: []Skipped{{Table: trail.Name{Schema: "a", Table: "b"}, Target: trail.Name{Schema: "c", Table: "d"}, Changes: 2}},
		Setup:   Setup{Params: "late.prm", Report: "late.log", Description: "the copy", Added: checkpointed},
		Run:     Run{History: []Span{{Started: checkpointed, Ended: checkpointed, From: position, Failed: true}}},
	})
}

func TestAVersion1CredentialStoreOpensWhole(t *testing.T) {
	h := Home(t.TempDir())
	stored, err := os.ReadFile(Home("testdata/v1").credentialsPath())
	if err = errors.Join(err, Replace(h.credentialsPath(), stored, 0o600)); err != nil { // git keeps no such mode
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"":       "postgres://db1:5432/shop?sslmode=require&user=trailgate&password=open%20sesame",
		"reader": "service=reader user='trailgate' password='open sesame'",
	} {
		if got, err := h.Address(login.Alias{Domain: "oraclegoldengate", Name: "SOURCE"}, given); got != want {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
}

func TestUnreadableRecordsAreRefusedByName(t *testing.T) {
	records := Home(t.TempDir()).Replicats()
	if err := records.Save("r", Replicat{}); err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{
		`{"version": 2, "record": []}`: "r.cpr has format version 2",
		`{"version": 1, "rec`:          "r.cpr is damaged",
		``:                             "r.cpr is damaged",
		`{}`:                           "r.cpr is damaged",
	} {
		if err := os.WriteFile(records.path("r"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := records.Load("r"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}

func TestVersion1PathsAndPumpsOpenWhole(t *testing.T) {
	h, position, at := Home("testdata/v1"), trail.CommitID{Epoch: 1, LSN: 16}, trail.Position{Seq: 3, Offset: 400}
	delivered := Delivery{TrailID: "0b6f1c9e", At: at, Position: position, Committed: time.Date(2026, 3, 1, 14, 30, 0, 0, time.UTC)}
	checkRecord(t, h.Paths(), "far", Path{
		Trail: "dirdat/sa", Target: "https://far.example.com:7809/dirdat/rt", TokenFile: "dircrd/far.token", CAFile: "dircrd/far.pem", DelaySeconds: 5, FirstSeq: 2, Delivered: delivered,
	})
	checkRecord(t, h.Extracts(), "pshop", Extract{
		Trails:   []Trail{{Prefix: Outbox("pshop", "dirdat/rt"), ID: "7e2f5a8d", Megabytes: 500, Remote: "dirdat/rt", Delivered: delivered}},
		Position: position, Upstream: &Upstream{Trail: "dirdat/sa", TrailID: "0b6f1c9e", At: at, Begin: Start{After: position}, Passthru: true},
	})
}

func TestAnImportedKeyDoesNotOustAVersion1StoresOwn(t *testing.T) {
	h := Home(t.TempDir())
	stored, err := os.ReadFile(Home("testdata/v1").keysPath())
	if err = errors.Join(err, Replace(h.keysPath(), stored, 0o600)); err != nil {
		t.Fatal(err)
	}
	keys, err := h.Keys()
	if current, _ := h.CurrentKey("shop"); err != nil || len(keys) != 2 || current != (trail.Key{Name: "shop", Secret: [32]byte{1}}) {
		t.Errorf("got %v of %v, %v", current, keys, err)
	}
}

func TestVersion1TokensOpenWhole(t *testing.T) {
	h := Home(t.TempDir())
	stored, err := os.ReadFile(Home("testdata/v1").grantsPath())
	if err = errors.Join(err, Replace(h.grantsPath(), stored, 0o600)); err != nil {
		t.Fatal(err)
	}
	got, err := h.Grants()
	if diff := cmp.Diff([]Grant{{"oncall", ReadOnly, HashToken("sesame"), time.Date(2026, 3, 1, 14, 30, 0, 0, time.UTC)}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAVersion1SchemaHistoryOpensWhole(t *testing.T) {
	const first, second = "3e11fa47-71ca-11e1-9e33-c80aa9429562", "7e2f5a8d-71ca-11e1-9e33-c80aa9429562"
	h, orders, carts := Home("testdata/v1"), trail.Name{Schema: "shop", Table: "orders"}, trail.Name{Schema: "shop", Table: "carts"}
	checkRecord(t, h.Registrations(), "emy", Registration{
		Plugin: Binlog, Server: Server{Kind: "mysql", System: first}, Since: trail.CommitID{Epoch: 1, LSN: 47}, Serving: second, ByGTID: true,
		FollowsSchema: true, Matched: []string{"shop.*"}, LeftOut: []string{"secret"},
	})
	want := History{
		Place:     Place{ByGTID: true, GTIDs: first + ":1-23", Server: second, File: "binlog.000042", Offset: 1187, Began: 1772375400},
		Catalog:   mysql.NewCatalog(true),
		Adoptions: []Adoption{{At: Point{LSN: 64}, Table: &mysql.Table{Name: carts, Unknown: "it has an odd type"}}},
	}
	want.Catalog.Databases["shop"] = "utf8mb4"
	want.Catalog.Put(&mysql.Table{
		Name: orders, Charset: "latin1",
		Columns: []mysql.Column{
			{ID: 1, Name: "id", Type: mysql.Type{Base: "int", Unsigned: true}, NotNull: true, AutoIncrement: true},
			{ID: 2, Name: "state", Type: mysql.Type{Base: "enum", Charset: "latin1", Labels: []string{"new", "paid"}}, Default: mysql.Default{Kind: mysql.Constant, Text: "new"}},
			{ID: 4, Name: "total", Type: mysql.Type{Base: "decimal", Length: 8, Scale: 2}, Generated: true},
		},
		Indexes: []mysql.Index{{ID: 3, Name: mysql.Primary, Unique: true, Columns: []string{"id"}, Special: true}},
		Foreign: []mysql.ForeignKey{{Name: "of", Columns: []string{"id"}, Parent: carts, Referenced: []string{"n"}, OnDelete: "CASCADE", OnUpdate: "SET NULL"}},
	})
	got, err := h.Histories().Load("emy")
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(mysql.Catalog{})); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
