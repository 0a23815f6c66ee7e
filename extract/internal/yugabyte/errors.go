package yugabyte

import (
	"errors"
	"fmt"
	"strings"

	"github.com/trailgate/trailgate/extract/internal/logical"
	"github.com/trailgate/trailgate/internal/session"
	"github.com/trailgate/trailgate/trail"
)

// attempts is how many connections in a row must get nowhere before a fault
// counts as lasting. The cluster reports passing ones, such as a tablet that
// moves, with the same SQLSTATE as any other.
const attempts = 3

// Explain knows the cluster's errors by their text.
func (s *slot) Explain(err error, position trail.CommitID) error {
	internal := session.Code(err) == session.InternalError
	if !internal && !errors.Is(err, session.ErrInterrupted) {
		return err
	}
	if position != s.request.Position || s.request.Stalls < attempts-1 {
		if internal {
			return fmt.Errorf("%w: %w", session.ErrInterrupted, err)
		}
		return err
	}
	cause, next := s.diagnose(err.Error(), internal)
	if cause == "" {
		return err
	}
	// The error is quoted and not wrapped, so that it is not tried again.
	return fmt.Errorf("the slot cannot get past %s, because %s (%s). %s", position, cause, err.Error(), next)
}

func (s *slot) diagnose(text string, internal bool) (cause, next string) {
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
	case len(s.dropped) > 0:
		return fmt.Sprintf("%.300s has been dropped, which this release cannot stream past", strings.Trim(fmt.Sprint(s.dropped), "[]")), logical.StartOver
	case internal && has("could not open relation"):
		return "a table that it reads has been dropped", logical.StartOver
	}
	return "", ""
}
