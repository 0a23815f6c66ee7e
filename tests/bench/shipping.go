package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/trailgate/trailgate/internal/child"
	"github.com/trailgate/trailgate/internal/home"
	"github.com/trailgate/trailgate/internal/rig"
	"github.com/trailgate/trailgate/trail"
)

// shipping captures each standard backlog, and then sends its trail over TLS to a second home's Manager.
func (s *suite) shipping(ctx context.Context) error {
	header("Workload", "Trail", "Capture", "Shipping", "Times the capture rate", "Capture, encrypted")
	for _, w := range s.workloads {
		if !w.standard {
			continue
		}
		if err := s.onStage(ctx, w.tables, func(st *stage) error { return st.ship(ctx, w) }); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

func (st *stage) ship(ctx context.Context, w workload) (err error) {
	for i := range st.runs {
		secret := st.rig(fmt.Sprint("encrypted", i))
		err = errors.Join(err, st.register(ctx, fmt.Sprint("plain", i)), secret.Install("EXTRACT eshop\n", "EXTRACT eshop\nENCRYPTTRAIL\n"))
		_, unregistered := secret.Run(ctx, "admin", "-c", "ADD MASTERKEY", "setup.oby")
		err = errors.Join(err, unregistered)
	}
	far := st.rig("far")
	if err = errors.Join(err, st.writeBacklog(ctx, w.change)); err != nil {
		return err
	}
	manager, address, err := startReceiver(ctx, far)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, manager.Stop(syscall.SIGTERM)) }()
	once := func(r rig.Rig, command, group string) float64 {
		took, failure := timed(func() error { _, err := r.Run(ctx, command, group, "--once"); return err })
		err = errors.Join(err, failure)
		return took.Seconds()
	}
	var captures, shipments, encrypted []float64
	var sent []byte
	for i := 0; i < st.runs && err == nil; i++ {
		r, prefix := st.rig(fmt.Sprint("plain", i)), fmt.Sprintf("dirdat/r%da", i)
		_, err = r.Run(ctx, "admin", "-c", fmt.Sprintf("ADD DISTPATH way SOURCE %s TARGET 'https://%s/%s' TOKENFILE ../far/dircrd/manager.token CAFILE ../far/mgr.pem", rig.Trail, address, prefix))
		captures = append(captures, once(r, "extract", rig.Extract))
		shipments = append(shipments, once(r, "distpath", "way"))
		encrypted = append(encrypted, once(st.rig(fmt.Sprint("encrypted", i)), "extract", rig.Extract))
		if sent = bytesOf(r, rig.Trail); len(sent) == 0 || !bytes.Equal(sent, bytesOf(far, prefix)) {
			err = errors.Join(err, errors.New("the received files differ from the sent ones"))
		}
	}
	if err == nil {
		capture, shipment := median(captures), median(shipments)
		fmt.Printf("| %s | %.0f MB | %.2f s | %.2f s | %.0f | %s |\n", w.name, float64(len(sent))/1e6, capture, shipment, capture/shipment, beside(median(encrypted), capture))
	}
	return err
}

func bytesOf(r rig.Rig, prefix string) (all []byte) {
	files := trail.At(filepath.Join(r.Home, prefix))
	seqs, _ := files.List() // what cannot be read differs
	for _, seq := range seqs {
		file, _ := os.ReadFile(files.Path(seq))
		all = append(all, file...)
	}
	return all
}

func startReceiver(ctx context.Context, r rig.Rig) (manager *child.Process, address string, err error) {
	h := home.Home(r.Home)
	certificate, key, err := rig.Certificate()
	err = errors.Join(err, home.Replace(h.Path("mgr.pem"), append(certificate, key...), 0o600), home.Replace(h.Path("dirprm/mgr.prm"), []byte("PORT 0\nCERTFILE mgr.pem"), 0o600))
	if err != nil {
		return nil, "", err
	}
	return r.StartManager(ctx)
}
