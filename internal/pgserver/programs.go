package pgserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// usualPlaces are where Debian, the RPM packages, Homebrew and Postgres.app
// keep the server programs.
var usualPlaces = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
	"/usr/local/pgsql/bin",
}

// ErrNoPrograms means that no PostgreSQL server is installed.
var ErrNoPrograms = errors.New("the PostgreSQL server programs (13 or later) were not found; set PG_BIN to their folder, or install them: " +
	"`sudo apt-get install postgresql`, `sudo dnf install postgresql-server postgresql-contrib` or `brew install postgresql@18`")

// Programs returns the folder of the server programs: PG_BIN, the one on PATH,
// or else the newest in the usual places.
func Programs() (string, error) {
	if dir := os.Getenv("PG_BIN"); dir != "" {
		if majorVersion(dir) < oldestVersion {
			return "", fmt.Errorf("PG_BIN is %s, which holds no postgres program of version %d or later", dir, oldestVersion)
		}
		return filepath.Abs(dir)
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		if initdb, err = filepath.EvalSymlinks(initdb); err == nil && majorVersion(filepath.Dir(initdb)) >= oldestVersion {
			return filepath.Dir(initdb), nil
		}
	}
	best, newest := "", oldestVersion-1
	for _, place := range usualPlaces {
		dirs, _ := filepath.Glob(place) // the patterns are well formed
		for _, dir := range dirs {
			if version := majorVersion(dir); version > newest {
				best, newest = dir, version
			}
		}
	}
	if best == "" {
		return "", ErrNoPrograms
	}
	return best, nil
}

const oldestVersion = 13

var number = regexp.MustCompile(`\d+`)

// majorVersion is 0 if dir holds no server.
func majorVersion(dir string) int {
	out, _ := exec.Command(filepath.Join(dir, "postgres"), "--version").Output()
	version, _ := strconv.Atoi(string(number.Find(out)))
	return version
}
