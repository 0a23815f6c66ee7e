// Package ops holds the operations that administer a home, apart from any way
// of asking for them or showing their results.
package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/trail"
)

// locked runs change while no process runs the group.
func locked(ctx context.Context, h home.Home, group string, change func() error) error {
	_, unlock, err := h.Lock(ctx, group)
	if err != nil {
		return err
	}
	defer unlock()
	return change()
}

func add[T any](ctx context.Context, h home.Home, records home.Records[T], group string, record T) error {
	exists := func() error {
		if h.Extracts().Has(group) || h.Replicats().Has(group) {
			return fmt.Errorf("a group named %s already exists; choose another name, or DELETE it first", group)
		}
		return nil
	}
	if err := exists(); err != nil { // it may be running, and then the lock would be blamed
		return err
	}
	return locked(ctx, h, group, func() error {
		if err := exists(); err != nil {
			return err
		}
		return records.Save(group, record)
	})
}

// AddReplicat creates a Replicat that reads the trail with the given prefix.
func AddReplicat(ctx context.Context, h home.Home, group, prefix string) error {
	if err := checkPrefix(prefix); err != nil {
		return err
	}
	return add(ctx, h, h.Replicats(), group, home.Replicat{Trail: prefix})
}

func checkPrefix(prefix string) error {
	if strings.HasSuffix(prefix, "/") || strings.HasPrefix(filepath.Base(prefix), ".") {
		return fmt.Errorf("%s is not a trail's prefix: give the folder and the start of the files' names, such as dirdat/aa", prefix)
	}
	return nil
}

// AddTrail gives an Extract a trail to write, from where it has got to.
func AddTrail(ctx context.Context, h home.Home, group, prefix string, megabytes int) error {
	if err := checkPrefix(prefix); err != nil {
		return err
	}
	return locked(ctx, h, group, func() error {
		extract, err := h.Extracts().Load(group)
		if err != nil {
			return err
		}
		if err := checkTrailIsFree(h, prefix); err != nil {
			return err
		}
		extract.Trails = append(extract.Trails, home.Trail{Prefix: prefix, ID: uuid.NewString(), Megabytes: megabytes})
		return h.Extracts().Save(group, extract)
	})
}

// DeleteTrail takes a trail from its Extract. The files stay.
func DeleteTrail(ctx context.Context, h home.Home, prefix string) error {
	group, err := h.WriterOf(prefix)
	if group == "" {
		return cmp.Or(err, fmt.Errorf("no Extract of home %s has the trail %s", h, prefix))
	}
	return locked(ctx, h, group, func() error {
		extract, err := h.Extracts().Load(group)
		if err != nil {
			return err
		}
		extract.Trails = slices.DeleteFunc(extract.Trails, func(t home.Trail) bool { return h.SamePath(t.Prefix, prefix) })
		return h.Extracts().Save(group, extract)
	})
}

func checkTrailIsFree(h home.Home, prefix string) error {
	writer, err := h.WriterOf(prefix)
	if err != nil {
		return err
	}
	if writer != "" {
		return fmt.Errorf("%s is the trail of Extract %s, and a trail has one writer: choose another prefix", prefix, writer)
	}
	if _, err = trail.At(h.Path(prefix)).Describe(); err == nil {
		return fmt.Errorf("files of an earlier trail lie at %s: choose another prefix, or move them away", prefix)
	}
	if errors.Is(err, trail.ErrEnd) {
		return nil
	}
	return err
}

// Delete forgets a group. Its parameter file, its trail and what it has in
// its database all stay.
func Delete[T any](ctx context.Context, records home.Records[T], group string) error {
	_, unlock, err := home.Claim(ctx, records, group)
	if err != nil {
		return err
	}
	defer unlock()
	return records.Delete(group)
}
