//go:build integration

package tests

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/tests/proxy"
)

// objectStore is a SeaweedFS on loopback, with a bucket named backups, behind a proxy.
type objectStore struct {
	*minio.Client
	network *proxy.Proxy
}

func startObjectStore(t *testing.T) objectStore {
	dir := t.TempDir()
	const identities = `{"identities": [{"name": "dba", "credentials": [{"accessKey": "dba", "secretKey": "sesame"}], "actions": ["Admin", "Read", "Write", "List"]}]}`
	must(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args := []string{
		"server", "-ip=127.0.0.1", "-dir=.", "-filer", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=10MiB", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	var port int
	for _, flag := range strings.Fields("master.port.grpc master.port volume.port.grpc volume.port filer.port.grpc filer.port s3.port.grpc s3.port") {
		var err error
		port, err = pgserver.FreePort()
		must(t, err)
		args = append(args, fmt.Sprintf("-%s=%d", flag, port))
	}
	cmd := exec.Command(cmp.Or(os.Getenv("WEED"), "weed"), args...)
	cmd.Dir = dir
	weed, err := child.Start(cmd, filepath.Join(dir, "weed.log"))
	must(t, err)
	t.Cleanup(func() { _ = weed.Stop(syscall.SIGKILL) })
	var s objectStore
	s.Client, err = minio.New(fmt.Sprint("127.0.0.1:", port), &minio.Options{Creds: credentials.NewStaticV4("dba", "sesame", ""), MaxRetries: 1})
	must(t, err)
	waiter := &pipeline{t: t}
	waiter.eventually(func() error { return s.MakeBucket(t.Context(), "backups", minio.MakeBucketOptions{}) }, weed)
	waiter.eventually(func() error {
		_, err := s.PutObject(t.Context(), "backups", "README", strings.NewReader("no trail"), 8, minio.PutObjectOptions{})
		return err
	}, weed)
	s.network, err = proxy.Start(port)
	must(t, err)
	t.Cleanup(s.network.Close)
	t.Setenv("AWS_ENDPOINT_URL", fmt.Sprint("http://127.0.0.1:", s.network.Port()))
	t.Setenv("AWS_ENDPOINT_URL_S3", "")
	t.Setenv("AWS_ACCESS_KEY_ID", "dba")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "sesame")
	t.Setenv("AWS_SESSION_TOKEN", "")
	return s
}

// download copies the objects under a prefix to a folder, as any client of S3 would.
func (s objectStore) download(t *testing.T, prefix string) string {
	dir := t.TempDir()
	for object := range s.ListObjectsIter(t.Context(), "backups", minio.ListObjectsOptions{Prefix: prefix}) {
		must(t, cmp.Or(object.Err, s.FGetObject(t.Context(), "backups", object.Key, filepath.Join(dir, path.Base(object.Key)), minio.GetObjectOptions{})))
	}
	return dir
}

func TestIntegrationBucket(t *testing.T) {
	store := startObjectStore(t)
	t.Run("a database is rebuilt from it alone", func(t *testing.T) { testRebuilding(t, store) })
	t.Run("a Replicat follows it through kills and cuts", func(t *testing.T) { testFollowing(t, store) })
	t.Run("mistakes", testBucketMistakes)
}

func testRebuilding(t *testing.T, store objectStore) {
	p := newPipeline(t, shared, "pgoutput")
	p.sql(p.Source, bankSchema+openAccounts)
	p.setUp("MEGABYTES 500", "MEGABYTES 1", "EXTRACT eshop\n", "EXTRACT eshop\nENCRYPTTRAIL\nINITIALLOADOPTIONS USESNAPSHOT\nDDL INCLUDE MAPPED\n")
	rescue := *p
	rescue.Home = t.TempDir()
	must(t, matches(p.admin("ADD MASTERKEY", "ADD DISTPATH archive SOURCE dirdat/sa TARGET s3://backups/rebuilt/, MAXDELAY 1"), "to s3://backups/rebuilt/sa"))
	extract, archive := p.start("extract", "eshop"), p.start("distpath", "archive")
	archived := func(text string) {
		p.eventually(func() error {
			out, _ := p.Run(t.Context(), "logdump", "s3://backups/rebuilt/sa", "--value", text)
			return matches(out, text)
		}, extract, archive)
	}
	archived("tttt")
	p.admin("RENEW MASTERKEY", "EXPORT MASTERKEY TO '"+filepath.Join(rescue.Home, "keys")+"'")
	p.sql(p.Source, "INSERT INTO ledger SELECT 1, 0, string_agg(md5(random()::text), '') FROM generate_series(1, 200000) n GROUP BY n % 200; UPDATE accounts SET balance = id")
	const digest = "SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM (SELECT a::text FROM accounts a UNION ALL SELECT l::text FROM ledger l) t"
	before := p.sql(p.Source, digest)
	moment := strings.TrimSpace(p.sql(p.Source, `SELECT to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`))
	p.sql(p.Source, "DELETE FROM accounts; INSERT INTO ledger VALUES (0, 0, 'the last word')")
	archived("the last word") // from a file that is still open
	_, _ = extract.Stop(syscall.SIGKILL), archive.Stop(syscall.SIGKILL)
	must(t, os.RemoveAll(p.Home))

	rescue.refused("missing key", "replay", "s3://backups/rebuilt", "--to", p.Target)
	rescue.admin("IMPORT MASTERKEY FROM keys")
	rescue.run("replay", "s3://backups/rebuilt", "--to", p.Target, "--until", moment)
	if after := p.sql(p.Target, digest); after != before {
		t.Errorf("the tables are not as they were at %s", moment)
	}
	rescue.run("replay", "s3://backups/rebuilt/", "--to", p.Target)
	rescue.verify()
	must(t, matches(rescue.run("logdump", "s3://backups/rebuilt/sa000000000", "--verify"), "^OK: 1 files"))
	if objects, _ := os.ReadDir(store.download(t, "rebuilt/")); len(objects) < 3 || len(objects) > 10 {
		t.Errorf("the bucket has %v", objects)
	}
}

func testFollowing(t *testing.T, store objectStore) {
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth(bankSchema)
	p.setUp("MEGABYTES 500", "MEGABYTES 1", "rshop, EXTTRAIL dirdat/sa", "rshop, EXTTRAIL s3://backups/followed/sa")
	p.admin("ADD DISTPATH archive SOURCE dirdat/sa TARGET s3://backups/followed/sa MAXDELAY 1")
	p.sql(p.Source, openAccounts)
	commands := [][]string{{"extract", "eshop"}, {"distpath", "archive"}, {"replicat", "rshop"}}
	var running []*child.Process
	for _, command := range commands {
		running = append(running, p.start(command...))
	}
	bank, random := p.startBank(seed), rand.New(rand.NewPCG(seed, 3))
	for fault := range 30 {
		if fault%10 == 0 {
			p.eventually(bank.advances(), running...)
			p.sql(p.Source, "INSERT INTO ledger SELECT 1, 0, string_agg(md5(random()::text), '') FROM generate_series(1, 100000) n GROUP BY n % 200")
		}
		time.Sleep(time.Duration(random.IntN(800)) * time.Millisecond)
		if i := random.IntN(len(commands) + 1); i == len(commands) {
			store.network.Cut()
		} else if p.eventually(func() error { return nil }, running[i]); running[i].Stop(syscall.SIGKILL) != nil {
			running[i] = p.start(commands[i]...)
		}
	}
	bank.teller.turn.Lock()
	defer bank.teller.turn.Unlock()
	p.eventually(p.equal, running...)
	p.stop(running[0])
	p.stop(running[1])
	p.run("extract", "eshop", "--once")
	p.run("distpath", "archive", "--once")
	dir := store.download(t, "followed/")
	must(t, sameFiles(filepath.Join(p.Home, "dirdat/sa"), filepath.Join(dir, "sa"))())
	if parts, _ := filepath.Glob(filepath.Join(dir, "*-*")); len(parts) > 0 {
		t.Errorf("these parts are left: %v", parts)
	}
	must(t, matches(p.admin("INFO rshop", "VALIDATE archive", "PURGE EXTTRAIL dirdat/sa"), "File s3://backups/followed/sa0", "0 errors", "Purged"))
}

func testBucketMistakes(t *testing.T) {
	p := newPipeline(t, shared, "pgoutput")
	p.onBoth("CREATE TABLE t (id int PRIMARY KEY)")
	p.setUp()
	p.run("extract", "eshop", "--once")
	p.admin("ADD DISTPATH archive SOURCE dirdat/sa TARGET s3://nosuch/sa")
	p.refused("there is no such bucket", "admin", "-c", "START archive")
	p.admin("ALTER DISTPATH archive TARGET s3://backups/followed/sa")
	p.refused("holds another trail", "distpath", "archive", "--once")
	p.refused("holds no trail files", "logdump", "s3://backups/nothing")
	p.refused("holds only a bucket and a path", "logdump", "s3://dba:sesame@backups/sa")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	p.refused("check AWS_ACCESS_KEY_ID", "replay", "s3://backups/followed/sa", "--sql")
}
