package home

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trailgate/trailgate/internal/bucket"
	"github.com/trailgate/trailgate/internal/syntax"
)

// Confine refuses a path that someone at another machine has named, unless it lies in the home where such files belong.
// Links are followed: only the home's owner can have made them.
func (h Home) Confine(p syntax.Path) error {
	path := h.absolute(p.Name)
	// Some disks ignore letter case, which may refuse a path but never lets one pass.
	secret := within(strings.ToLower(h.absolute("dircrd")), strings.ToLower(path))
	inBucket := p.Folder == "dirdat" && bucket.IsURL(p.Name) && !strings.Contains(p.Name, "/../")
	switch folder := h.absolute(p.Folder); {
	case p.Folder == "":
		return fmt.Errorf("%s can be named only on the Manager's own machine", p.Name)
	case p.Folder == "." && (secret || !within(folder, path)):
		return fmt.Errorf("%s lies outside the home, or in dircrd, and can be read only on the Manager's own machine", p.Name)
	case p.Folder != "." && !within(folder, path) && !inBucket && (p.Folder != "dirtmp" || path != folder):
		return fmt.Errorf("%s is not in the home's %s: name a place there, or do this on the Manager's own machine", p.Name, p.Folder)
	}
	return nil
}

// absolute is empty if it cannot be told.
func (h Home) absolute(path string) string {
	path, _ = filepath.Abs(h.Path(path))
	return path
}

func within(folder, path string) bool {
	return folder != "" && strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}
