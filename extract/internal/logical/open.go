package logical

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/mapping"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/paramfile"
	"github.com/trailgate/trailgate/trail"
)

// Open checks the source and starts to stream from it.
func (engines Engines) Open(ctx context.Context, req source.Request) (source.Stream, error) {
	s, err := engines.open(ctx, req, true)
	if err == nil && s.start.Unconfirmed != 0 {
		err = s.audit(ctx)
		if s.Close(); err == nil {
			s, err = engines.open(ctx, req, false)
		}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (engines Engines) open(ctx context.Context, req source.Request, audit bool) (*stream, error) {
	server, err := engines.reconnect(ctx, req.Params.Database.Address, *req.Registration, req.Log)
	if err != nil {
		return nil, err
	}
	s := &stream{server: server, request: req, selection: mapping.Of(req.Params), heard: req.Heard}
	if err := s.open(ctx, audit); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stream) open(ctx context.Context, audit bool) (err error) {
	if s.slot, err = s.engine.Resume(ctx, s.request); err != nil {
		return err
	}
	s.start = s.slot.Start()
	s.position = s.start.Position
	if s.blind = !s.request.Begin.IsZero() && !s.request.Begin.IsAt(s.position); audit && s.start.Unconfirmed != 0 {
		s.position, s.blind = Before(s.start.Unconfirmed, s.position.Epoch), true
	}
	if s.publications, err = publicationsOf(s.request.Params, s.request.Registration.Publication, s.start.Plugin); err != nil {
		return err
	}
	loops := s.request.Loops()
	if err := CheckOrigins(loops, s.start.Plugin); err != nil {
		return err
	}
	s.onlyLocal = loops.ExcludesAll() && !s.blind
	s.startSpooling()
	if s.plugin, err = s.newPlugin(); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{s.startFollowing, s.publishPending, s.checkTables} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if viaRoot, err := s.publishesViaRoot(ctx, s.publications); err != nil {
		return err
	} else if viaRoot && (len(s.request.Loading) > 0 || s.request.Params.Running.Load.Snapshot) {
		return errViaRoot
	} else if viaRoot {
		s.Log.Warn("a publication has publish_via_partition_root, so the source sends nothing when a single partition is truncated")
	}
	if s.monetary, err = session.Monetary(ctx, s.SQL); err != nil {
		return err
	}
	s.from = After(s.position)
	inStretch, err := s.beginStretch(ctx)
	if err == nil && !inStretch {
		err = s.startReplication(ctx)
	}
	s.socket.startStreaming()
	return err
}

func (s *stream) startReplication(ctx context.Context) error {
	var arguments []string
	for _, option := range s.plugin.options() {
		if strings.Contains(option.Name, "-") {
			option.Name = session.Identifier(option.Name)
		}
		arguments = append(arguments, option.Name+" "+session.Literal(option.Value))
	}
	err := pglogrepl.StartReplication(ctx, s.Replication, s.request.Registration.Slot, s.from, pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: arguments,
	})
	if err != nil {
		return s.explain(err)
	}
	s.status = startStatus(s.Replication, &s.confirmed)
	return nil
}

// publicationsOf returns the publications that a group reads, given its own.
func publicationsOf(params *paramfile.File, own, plugin string) ([]string, error) {
	switch named := params.Publications; {
	case plugin == TestDecoding && len(named) > 0:
		return nil, fmt.Errorf("%s has STREAMINGOPTIONS, but test_decoding reads no publication: remove the line, or register with PGPLUGINTYPE pgoutput", params.Name)
	case plugin == TestDecoding || len(named) > 0:
		return named, nil
	case own == "":
		return nil, fmt.Errorf("%s has no STREAMINGOPTIONS, but the Extract was registered with them and has no publication of its own: put the line back", params.Name)
	}
	return []string{own}, nil
}

// Source implements source.Stream.
func (s *stream) Source() trail.Source {
	reg := s.request.Registration
	return trail.Source{
		Kind: reg.Kind, Version: s.Replication.ParameterStatus("server_version"),
		System: reg.System, Database: reg.Database, Encoding: s.Replication.ParameterStatus("server_encoding"), Monetary: s.monetary,
		Slot: reg.Slot, Stream: reg.Stream.ID, Plugin: s.start.Plugin, Since: reg.Since, SinceTime: reg.Created,
	}
}

// Timeline implements source.Stream.
func (s *stream) Timeline() int32 { return s.start.Timeline }

// End implements source.Stream.
func (s *stream) End(ctx context.Context) (home.Point, error) { return s.engine.End(ctx) }

// Passed implements source.Stream.
func (s *stream) Passed(ctx context.Context, end home.Point) (bool, error) {
	if s.plugin.transaction().open {
		return false, nil
	}
	return s.slot.Passed(ctx, end, s.point())
}

func (s *stream) point() home.Point {
	return home.Point{LSN: uint64(After(s.position)), Time: s.committed}
}

// explain adds the next step to the server's errors that have one.
func (s *stream) explain(err error) error {
	switch session.Code(err) {
	case session.ObjectInUse: // by a reader whose end the server has not noticed yet
		return fmt.Errorf("%w: %w", session.ErrInterrupted, err)
	case session.UndefinedObject:
		return s.publicationTooNew(err)
	case session.CharacterNotInRepertoire, session.UntranslatableCharacter:
		return fmt.Errorf("after %s the source holds text that cannot be converted to UTF-8 (%w), and the slot cannot pass it. Correct the data. %s", s.position, err, StartOver)
	}
	if session.Code(err) == session.ProgramLimitExceeded || strings.Contains(err.Error(), "invalid memory alloc request size") {
		return fmt.Errorf("after %s the source has a row that takes more than 1 GB as text, which it cannot send (%w). "+
			"Get past it with ALTER EXTRACT, which skips all up to a position, and reload the tables that were changed meanwhile", s.position, err)
	}
	return s.slot.Explain(err, s.position)
}

func (s *stream) publicationTooNew(cause error) error {
	return fmt.Errorf("a publication did not exist when the changes after %s were made, so they cannot be read (%w). It must be older than the slot and never be dropped. %s",
		s.position, cause, StartOver)
}
