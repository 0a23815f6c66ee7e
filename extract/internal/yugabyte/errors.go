package yugabyte

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/extract/internal/source"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// patience is how long connections must keep breaking before an unknown fault
// counts as lasting. The cluster reports passing ones, such as a tablet that
// moves, with the same SQLSTATE as any other.
const patience = 2 * time.Minute

// Explain knows the cluster's errors by their text. A lasting one is quoted and
// not wrapped, so that it is not tried again.
func (s *slot) Explain(err error, position trail.CommitID) error {
	internal := session.Code(err) == session.InternalError
	if !internal && !errors.Is(err, session.ErrInterrupted) {
		return err
	}
	if cause, next := s.diagnose(err.Error()); cause != "" {
		return fmt.Errorf("the slot cannot get past %s, because %s (%s). %s", position, cause, err.Error(), next)
	}
	next := "Look for the cause in the nodes' logs, and start again"
	if len(s.dropped) > 0 {
		err = fmt.Errorf("%w; %.300s has been dropped, which this release may be unable to stream past", err, strings.Trim(fmt.Sprint(s.dropped), "[]"))
		next = logical.StartOver
	}
	stuck := position == s.request.Position && time.Since(s.opened) < source.Settled && s.request.Failing > patience
	switch {
	case stuck && (internal || len(s.dropped) > 0):
		return fmt.Errorf("the slot has not got past %s for two minutes (%s). %s", position, err.Error(), next)
	case internal:
		return fmt.Errorf("%w: %w", session.ErrInterrupted, err)
	}
	return err
}

func (s *slot) diagnose(text string) (cause, next string) {
	has := func(part string) bool { return strings.Contains(text, part) }
	switch {
	case has("is expired for"):
		return "it has expired, after going unread for too long", logical.StartOver + ". " + keepLonger
	case has("GCed") || has("garbage collected"):
		return "the source has removed the log that it needs", logical.StartOver + ". " + keepLonger
	case has("unqualified for stream"):
		return "a published table went unread for 4 hours after the slot was made, or has expired",
			"Remove the table from the publication and give it a new Extract. If that is every table: " + logical.StartOver
	case has("beforeimage") || has("before image"):
		return "a row changed twice in one transaction, and the source has no old values for it",
			"Set cdc_send_null_before_image_if_not_exists on every node and start again. For the future, " + s.imagesFix()
	case has("too long RPC message") || has("frame had a length of"):
		return "a transaction has values that are too large for the cluster to stream",
			"Raise rpc_max_message_size on every node and start again, and keep rows under 32 MB"
	case has("is not supported for output plugin"):
		return "its plugin cannot send a table's replica identity", "Use PGPLUGINTYPE yboutput. " + logical.StartOver
	case has("could not open relation"):
		return "a table that it reads has been dropped", logical.StartOver
	}
	return "", ""
}
