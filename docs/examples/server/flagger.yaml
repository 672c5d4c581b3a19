# A hold promotes, and a rollback rolls back. Otherwise, or if the server is down, the canary waits.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: checkout}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  service: {port: 80}
  analysis:
    interval: 1m
    threshold: 5
    stepWeights: [20]
    webhooks:
      - name: diagnose-promote
        type: confirm-promotion
        url: http://diagnose.shop/flagger/confirm-promotion
        metadata: &release
          version: v2.41.0  # Change it with the image.
          token: YOUR_TOKEN  # Flagger sends no headers, so whoever can read the Canary can read this.
      - name: diagnose-rollback
        type: rollback
        url: http://diagnose.shop/flagger/rollback
        metadata: *release
