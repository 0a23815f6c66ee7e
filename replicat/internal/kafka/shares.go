package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trailgate/trailgate/internal/checkpoint"
	"github.com/trailgate/trailgate/internal/mapping"
)

// Statement is a MAP, as far as it tells which rows a group sends.
type Statement struct {
	Where string `json:"-"`
	// Flow words its source, target and topic. Only statements with the same one are compared.
	Flow string `json:"flow"`
	mapping.Share
}

type storedShares struct {
	Version    int         `json:"version"`
	Statements []Statement `json:"statements"`
}

// recordShares lets other groups see the statements that have @RANGE. A group does
// that before it reads theirs for the last time, so of any two the later sees both.
func (l *ledger) recordShares(ctx context.Context, own checkpoint.Row, statements []Statement) error {
	// This check keeps a mistake off the record, where it would stop the others.
	if err := l.checkShares(own, statements); err != nil {
		return err
	}
	divided := slices.DeleteFunc(slices.Clone(statements), func(s Statement) bool { return !s.Divided() })
	key := keyOf(sharesKey, own)
	value, err := json.Marshal(storedShares{version, divided})
	if err != nil || len(divided) == 0 || bytes.Equal(value, l.values[key]) {
		return err
	}
	return l.write(ctx, &kgo.Record{Key: []byte(key), Value: value})
}

// checkShares refuses a share that overlaps another group's, or is not the one that the checkpoint stands for.
func (l *ledger) checkShares(own checkpoint.Row, statements []Statement) error {
	prefix := keyOf(sharesKey, checkpoint.Row{Trail: own.Trail})
	for _, key := range slices.Sorted(maps.Keys(l.values)) {
		group, isShare := strings.CutPrefix(key, prefix)
		if !isShare || len(statements) == 0 || len(l.values[key]) == 0 || group == own.Group && len(l.values[keyOf(checkpointKey, own)]) == 0 {
			continue
		}
		var record storedShares
		if err := unmarshal(l.values[key], &record, &record.Version); err != nil {
			return fmt.Errorf("the message %q in topic %s %w", key, l.topic, err)
		}
		for _, theirs := range record.Statements {
			if ours := contradicting(statements, theirs, group == own.Group); ours != nil {
				return fmt.Errorf("%s takes %s of %s, and a group called %s has been sending %s, so changes would be lost or sent twice: "+
					"give each shard a name and a part of its own, with the same n and columns.\n  To divide the rows anew, stop all shards at one position, and run this for each one's name: %s",
					ours.Where, ours.Share, ours.Flow, group, theirs.Share, removal(l.topic, key))
			}
		}
	}
	return nil
}

// contradicting returns a statement that cannot be run beside the recorded one or, if that is the group's own, after it.
func contradicting(statements []Statement, recorded Statement, own bool) (found *Statement) {
	for i, s := range statements {
		switch {
		case s.Flow != recorded.Flow:
		case own && s.Same(recorded.Share):
			return nil
		case own || s.Overlaps(recorded.Share):
			found = &statements[i]
		}
	}
	return found
}
