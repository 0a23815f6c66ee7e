package mysqlddl

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/trailgate/trailgate/internal/mysql"
)

// judge works out what has become of the values in a table's rows, which the log does not have.
func (r *run) judge(c *Change) {
	if c.After.Unknown != "" {
		return
	}
	for _, now := range c.After.Columns {
		if i := slices.IndexFunc(c.Before.Columns, func(old mysql.Column) bool { return old.ID == now.ID }); i >= 0 {
			if !r.keepsValues(c.Before.Columns[i], now) {
				c.Stale = cmp.Or(c.Stale, fmt.Sprintf("its column %s was altered in a way that may have changed values", now.Name))
			}
			continue
		}
		given := now.Default
		if given.Kind == "" && now.NotNull {
			given = now.Implicit()
		}
		switch {
		case now.Generated, now.AutoIncrement, given.Kind == mysql.Now, given.Kind == mysql.Opaque:
			c.Unvalued = true
		case given.Kind == mysql.Constant:
			if c.Given == nil {
				c.Given = map[uint32]string{}
			}
			c.Given[now.ID] = given.Text
		}
	}
}

// keepsValues errs on the side of no. In strict mode, the statement would have failed on a value that does not fit.
func (r *run) keepsValues(old, now mysql.Column) bool {
	switch {
	case now.AutoIncrement && !old.AutoIncrement, now.NotNull && !old.NotNull && (!r.strict() || now.Base == "timestamp"):
		return false
	case reflect.DeepEqual(old.Type, now.Type):
		return true
	case old.Family() != now.Family():
		return false
	}
	sameCharacters := old.Charset == now.Charset || now.Charset == "utf8mb4" && old.Charset != "binary"
	switch now.Family() {
	case mysql.Integers:
		return r.strict() || now.Size() > old.Size() && (old.Unsigned || !now.Unsigned)
	case mysql.Decimals:
		return now.Scale >= old.Scale && (r.strict() || now.Length-now.Scale >= old.Length-old.Scale)
	case mysql.DateTimes, mysql.Times:
		return now.Base == old.Base && now.Scale >= old.Scale
	case mysql.Texts:
		return sameCharacters && (now.Base != "char" || old.Base == "char") && holdsAll(old.Type, now.Type)
	case mysql.Bytes:
		return now.Base != "binary" && holdsAll(old.Type, now.Type)
	case mysql.Enums:
		return sameCharacters && !slices.ContainsFunc(old.Labels, func(label string) bool { return !slices.Contains(now.Labels, label) })
	case mysql.Sets:
		return sameCharacters && len(now.Labels) >= len(old.Labels) && slices.Equal(old.Labels, now.Labels[:len(old.Labels)])
	}
	return false
}

// holdsAll allows four bytes for a character. CONVERT TO makes a TEXT type longer by itself.
func holdsAll(old, now mysql.Type) bool {
	switch {
	case now.Size() == 0:
		return old.Size() == 0 && now.Length >= old.Length
	case old.Size() == 0:
		return 4*int64(old.Length) < 1<<(8*now.Size())
	}
	return now.Size() >= old.Size()
}
