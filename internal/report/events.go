package report

import (
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/rule"
)

// Event is a statement's EVENTACTIONS, set off by a change.
type Event struct {
	Actions           rule.Events
	Statement, Change string
}

// Log does the actions that only tell. Changes is the run's total.
func (e Event) Log(log hclog.Logger, changes int64) {
	log = log.With("statement", e.Statement, "change", e.Change)
	if e.Actions&rule.ReportCounts != 0 {
		log.Info("count", "changes", changes)
	}
	switch {
	case e.Actions&rule.LogWarning != 0:
		log.Warn("event")
	case e.Actions&rule.LogInfo != 0:
		log.Info("event")
	}
	if e.Actions&rule.IgnoreTransaction != 0 {
		log.Warn("an event leaves its transaction out")
	}
	if e.Actions&rule.Suspend != 0 {
		log.Warn("an event suspends the group after its transaction, until SEND with RESUME")
	}
	if e.Actions&rule.Stop != 0 {
		log.Info("an event stops the group")
	}
}

// Abort returns the error of that action.
func (e Event) Abort() error {
	return fmt.Errorf("%s meets EVENTACTIONS (ABORT) at %s: to get past it, change that statement", e.Change, e.Statement)
}

// Cause is for the entry of DISCARD.
func (e Event) Cause() string { return "EVENTACTIONS (DISCARD) at " + e.Statement }
