package stats

import (
	"encoding/json"

	"github.com/trailgate/trailgate/internal/rule"
)

// Conflicts has a count for each type.
type Conflicts [rule.ConflictTypes]int64

// CountConflict adds one.
func (c *Counts) CountConflict(kind rule.Conflict, resolved bool) {
	if resolved {
		c.Resolved[kind]++
	} else {
		c.Unresolved[kind]++
	}
}

// Total adds all types up.
func (c Conflicts) Total() (n int64) {
	for _, count := range c {
		n += count
	}
	return n
}

func (c Conflicts) plus(times int64, d Conflicts) Conflicts {
	for kind := range c {
		c[kind] += times * d[kind]
	}
	return c
}

// MarshalJSON names the types.
func (c Conflicts) MarshalJSON() ([]byte, error) {
	byName := map[string]int64{}
	for kind, n := range c {
		byName[rule.ConflictNames[kind]] = n
	}
	return json.Marshal(byName)
}

// UnmarshalJSON reads that.
func (c *Conflicts) UnmarshalJSON(data []byte) error {
	var byName map[string]int64
	err := json.Unmarshal(data, &byName)
	for kind := range c {
		c[kind] = byName[rule.ConflictNames[kind]]
	}
	return err
}

// conflictLines calls add with GoldenGate's labels.
func (c Counts) conflictLines(add func(label string, n int64)) {
	add("Total CDR conflicts", c.Resolved.Total()+c.Unresolved.Total())
	add("CDR resolutions succeeded", c.Resolved.Total())
	add("CDR resolutions failed", c.Unresolved.Total())
	for kind, name := range rule.ConflictNames {
		add("CDR "+name+" conflicts", c.Resolved[kind]+c.Unresolved[kind])
	}
}
