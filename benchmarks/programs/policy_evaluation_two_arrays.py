def iterative_evaluation(pi, P, gamma=0.99, tol=1e-10):
    old = [0.0] * len(P)
    while True:
        new = [
            sum(p * (r if done else r + gamma * old[t]) for p, t, r, done in P[s][pi(s)])
            for s in range(len(P))
        ]
        if max(abs(x - y) for x, y in zip(new, old)) < tol:
            return new
        old = new
