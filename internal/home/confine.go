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
	switch inHome := h.within(".", p.Name) && !h.within("dircrd", p.Name); {
	case p.Folder == "":
		return fmt.Errorf("%s can be named only on the Manager's own machine", p.Name)
	case p.Folder == "." && !inHome:
		return fmt.Errorf("%s lies outside the home, or in dircrd, and can be read only on the Manager's own machine", p.Name)
	case p.Folder != "." && !h.within(p.Folder, p.Name) && (p.Folder != "dirdat" || !bucket.IsURL(p.Name)):
		return fmt.Errorf("%s is not in the home's %s: name a place there, or do this on the Manager's own machine", p.Name, p.Folder)
	}
	return nil
}

func (h Home) within(folder, path string) bool {
	folder, errFolder := filepath.Abs(h.Path(folder))
	path, errPath := filepath.Abs(h.Path(path))
	// Some disks ignore letter case.
	return errFolder == nil && errPath == nil && strings.HasPrefix(strings.ToLower(path)+"/", strings.ToLower(strings.TrimSuffix(folder, "/"))+"/") && (path != folder || filepath.Base(folder) == "dirtmp")
}
