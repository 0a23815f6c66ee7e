package extract

import "github.com/trailgate/trailgate/trail"

// output is one of an Extract's trails.
type output struct {
	*trail.Writer
	open bool // it has changes of the transaction in hand
}

type outputs []*output

func (all outputs) each(do func(*output) error) error {
	for _, o := range all {
		if err := do(o); err != nil {
			return err
		}
	}
	return nil
}

func (all outputs) lasts() (commits []trail.Commit) {
	for _, o := range all {
		commits = append(commits, o.Last())
	}
	return commits
}

func byID(a, b trail.Commit) int { return a.ID.Compare(b.ID) }

func (o *output) add(rec *trail.Record) error {
	o.open = true
	return o.Write(rec)
}

// commit voids a transaction that the trail has already. One that was further
// than the others at a crash meets such.
func (o *output) commit(rec *trail.Record) error {
	if !o.open || rec.Commit.ID.Compare(o.Last().ID) <= 0 {
		return o.abandon()
	}
	o.open = false
	return o.Write(rec)
}

func (o *output) abandon() error {
	o.open = false
	return o.Abandon()
}
