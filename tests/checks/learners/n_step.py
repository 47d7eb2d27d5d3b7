import numpy as np


def learn(env, episodes, n, alpha, gamma):
    V = np.zeros(env.observation_space.n)
    for _ in range(episodes):
        S, R, ended, cut = [env.reset()[0]], [], False, False
        while not (ended or cut):
            s, r, ended, cut, _ = env.step(0)
            S.append(s)
            R.append(r)
            T = len(R)
            for t in range(max(T - n, 0), T if ended or cut else T - n + 1):
                G = sum(gamma**k * reward for k, reward in enumerate(R[t:]))
                G += 0.0 if ended else gamma ** (T - t) * V[S[T]]
                V[S[t]] += alpha * (G - V[S[t]])
    return V
