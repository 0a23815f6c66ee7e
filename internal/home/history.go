package home

import (
	"fmt"

	"github.com/trailgate/trailgate/internal/mysql"
)

// History is what an Extract knows of a source that has a binlog: a place in that log, and the tables as
// they were there. The place is never past the checkpoint. Each start reads on from it, and so learns the rest again.
type History struct {
	Place   Place          `json:"place"`
	Catalog *mysql.Catalog `json:"catalog"`
	// Adoptions are in the order of the log, and none is before Place.
	Adoptions []Adoption `json:"adoptions,omitempty"`
}

// Place is one between two transactions of a binlog.
type Place struct {
	// ByGTID is set if GTIDs say where to go on, on any server that has them. Otherwise File and Offset do, on Server alone.
	ByGTID bool   `json:"by_gtid,omitempty"`
	GTIDs  string `json:"gtids,omitempty"`
	Server string `json:"server"`
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
	// Began is when the file was made, in seconds, or zero. It tells the file from a later one of the same name.
	Began uint32 `json:"began,omitempty"`
}

func (p Place) String() string {
	if p.ByGTID && p.GTIDs != "" {
		return fmt.Sprintf("%s:%d (GTIDs %s)", p.File, p.Offset, p.GTIDs)
	}
	return fmt.Sprintf("%s:%d", p.File, p.Offset)
}

// Adoption is a table as the source's catalog had it at a point, for a history that could not follow it there.
type Adoption struct {
	At    Point        `json:"at"`
	Table *mysql.Table `json:"table"`
}

// Histories returns those of the Extracts that read a binlog.
func (h Home) Histories() Records[History] {
	return Records[History]{h, ".his", func(group string) string {
		return fmt.Sprintf("the schema history dirchk/%s.his is missing from home %s; restore it from a backup of the home, or register the Extract again and load its tables", group, h)
	}}
}
