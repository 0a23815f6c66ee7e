package tests

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/trailgate/trailgate/internal/pgserver"
	"github.com/trailgate/trailgate/internal/rig"
)

// As on a managed service, the groups' role is no superuser, owns no table, and
// gets in only by TLS and SCRAM. Its grants are those of docs/operation.md.
func TestTheDocumentedGrantsAreEnough(t *testing.T) {
	withEachPlugin(t, ownServers(), func(t *testing.T, p *pipeline) {
		certificate := filepath.Join(p.Home, "server.crt")
		requireTLS(t, certificate, p.servers.Source, p.servers.Target)
		p.onBoth(`SET password_encryption = 'scram-sha-256'; CREATE ROLE app; CREATE ROLE trailgate LOGIN PASSWORD 'sesame';
			REVOKE ALL ON SCHEMA public FROM PUBLIC; GRANT ALL ON SCHEMA public TO app;
			SELECT format('GRANT CREATE ON DATABASE %I TO app', current_database()) \gexec
			SET ROLE app;
			CREATE TABLE parent (id int PRIMARY KEY, big text);
			CREATE TABLE child (parent int REFERENCES parent ON DELETE CASCADE) PARTITION BY LIST (parent);
			CREATE TABLE child_all PARTITION OF child DEFAULT;`)
		p.sql(p.Source, documentedGrants(t, "source"))
		p.sql(p.Target, documentedGrants(t, "target"))

		asRole := strings.NewReplacer("postgres:"+p.servers.Source.Password, "trailgate:sesame", "postgres:"+p.servers.Target.Password, "trailgate:sesame",
			"sslmode=disable", "sslmode=verify-full&sslrootcert="+certificate).Replace
		managed := rig.Rig{Home: p.Home, Source: asRole(p.Source), Target: asRole(p.Target)}
		p.refused("no pg_hba.conf entry", "admin", "-c", "DBLOGIN SOURCEDB '"+strings.Replace(managed.Source, "verify-full", "disable", 1)+"'")
		must(t, managed.Install("pgoutput", p.plugin))
		// The owner runs what the set-up prints, until it goes through.
		out, err := p.Run(t.Context(), "admin", "setup.oby")
		for range 2 {
			if err != nil {
				p.sql(p.Source, "SET ROLE app;"+strings.Join(regexp.MustCompile(`(?m)^    (ALTER|CREATE) .*`).FindAllString(out, -1), ""))
				must(t, managed.Install("pgoutput", p.plugin, "TABLE public", regexp.MustCompile(`TRANLOGOPTIONS .*`).FindString(out)+"\nTABLE public"))
				out, err = p.Run(t.Context(), "admin", "setup.oby")
			}
		}
		must(t, err)

		running := p.startGroups()
		for _, changes := range []string{
			"INSERT INTO parent SELECT n, repeat(md5(n::text), 50) FROM generate_series(1, 5000) n; INSERT INTO child SELECT id FROM parent WHERE id < 20; DELETE FROM parent WHERE id = 1",
			"TRUNCATE parent CASCADE; INSERT INTO parent VALUES (1); UPDATE parent SET big = ''",
		} {
			p.sql(p.Source, changes)
			p.eventually(p.equal, running...)
			p.onBoth("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'trailgate'")
		}
		p.stop(running[0])
		p.run("extract", rig.Extract, "--once")
		p.run("admin", "-c", "DBLOGIN SOURCEDB '"+managed.Source+"'", "-c", "UNREGISTER EXTRACT eshop")
	})
}

func documentedGrants(t *testing.T, side string) string {
	manual, err := os.ReadFile("../docs/operation.md")
	must(t, err)
	_, grants, _ := strings.Cut(string(manual), "    -- on the "+side+"\n")
	grants, _, _ = strings.Cut(grants, "\n\n")
	return grants
}

// requireTLS lets only the superuser in without it. It writes the servers' certificate to path.
func requireTLS(t *testing.T, path string, servers ...*pgserver.Server) {
	certificate, key, err := rig.Certificate()
	must(t, err)
	must(t, os.WriteFile(path, certificate, 0o600))
	for _, server := range servers {
		must(t, errors.Join(server.Stop(),
			server.WriteFile("data/server.crt", string(certificate)),
			server.WriteFile("data/server.key", string(key)),
			server.WriteFile("data/pg_hba.conf", "host all postgres 127.0.0.1/32 scram-sha-256\nhostssl all all 127.0.0.1/32 scram-sha-256\n"),
			server.Start(t.Context(), "ssl=on")))
	}
}
