package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/trailgate/trailgate/extract/internal/pgoutput"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// Open checks the source and starts to stream from it.
func Open(ctx context.Context, req source.Request) (source.Stream, error) {
	server, err := connect(ctx, req.Params.Database.Address)
	if err != nil {
		return nil, err
	}
	s := &stream{
		server: server, request: req, log: req.Log, selection: mapping.Of(req.Params),
		publications: req.Params.Publications, decoder: pgoutput.NewDecoder(req.Position.Epoch),
	}
	if err := s.start(ctx); err != nil {
		server.close()
		return nil, err
	}
	return s, nil
}

func (s *stream) start(ctx context.Context) (err error) {
	reg := s.request.Registration
	if len(s.publications) == 0 {
		if reg.Publication == "" {
			return fmt.Errorf("%s has no STREAMINGOPTIONS, but the Extract was registered with them and has no publication of its own: put the line back", s.request.Params.Name)
		}
		s.publications = []string{reg.Publication}
	}
	if s.position, err = s.resumePosition(ctx, s.request); err != nil {
		return err
	}
	if err := s.checkTables(ctx); err != nil {
		return err
	}
	if viaRoot, err := s.publishesViaRoot(ctx, s.publications); err != nil {
		return err
	} else if viaRoot {
		s.log.Warn("a publication has publish_via_partition_root, so the source sends nothing when a single partition is truncated")
	}
	// The plugin reads the literal as a list of identifiers.
	names := make([]string, len(s.publications))
	for i, name := range s.publications {
		names[i] = session.Identifier(name)
	}
	err = pglogrepl.StartReplication(ctx, s.replication, reg.Slot, after(s.position), pglogrepl.StartReplicationOptions{
		Mode:       pglogrepl.LogicalReplication,
		PluginArgs: []string{"proto_version '1'", "publication_names " + session.Literal(strings.Join(names, ","))},
	})
	if err != nil {
		return s.explain(err)
	}
	s.socket.startStreaming()
	s.status = startStatus(s.replication)
	return nil
}

// Source implements source.Stream.
func (s *stream) Source() trail.Source {
	reg := s.request.Registration
	return trail.Source{
		Kind: "postgresql", Version: s.replication.ParameterStatus("server_version"),
		System: reg.System, Database: reg.Database, Encoding: s.replication.ParameterStatus("server_encoding"),
		Slot: reg.Slot, Plugin: reg.Plugin, Since: reg.Since,
	}
}

// Timeline implements source.Stream.
func (s *stream) Timeline() int32 { return s.system.Timeline }

// End implements source.Stream. An asynchronous commit lies beyond the flushed
// log, which is all that is sent, so a commit of our own pushes it out.
func (s *stream) End(ctx context.Context) (trail.CommitID, error) {
	var end pglogrepl.LSN
	err := s.sql.QueryRow(ctx, `
		SELECT e::text FROM pg_current_wal_insert_lsn() e
		WHERE CASE WHEN pg_current_wal_flush_lsn() < e THEN txid_current() > 0 ELSE true END`).Scan(&end)
	return before(end, s.position.Epoch), err
}

// explain adds the next step to the server's errors that have one.
func (s *stream) explain(err error) error {
	switch session.Code(err) {
	case session.ObjectInUse: // by a reader whose end the server has not noticed yet
		return fmt.Errorf("%w: %w", session.ErrInterrupted, err)
	case session.UndefinedObject:
		return s.publicationTooNew(err)
	case "22021", "22P05":
		return fmt.Errorf("after %s the source holds text that cannot be converted to UTF-8 (%w), and the slot cannot pass it. Correct the data. %s", s.position, err, startOver)
	}
	return err
}

func (s *stream) publicationTooNew(cause error) error {
	return fmt.Errorf("a publication did not exist when the changes after %s were made, so they cannot be read (%w). It must be older than the slot and never be dropped. %s",
		s.position, cause, startOver)
}
