"""Games run with no screen. The expected numbers are those of pygame 2.6.1."""

import pytest

from tdcheck.load import MissingImport
from tdcheck.load.stand_ins import stand_in

pygame = stand_in("pygame")
GAME = """
import pygame, random, sys
from pygame.locals import *

def play():
    Q, image = {x: [0.0, 0.0, 0] for x in range(0, 24, 4)}, pygame.image.load(r".\\art\\a\\b.png")
    for _ in range(200):
        hero, goal = image.get_rect(), image.convert().get_rect(right=screen.get_width())
        while not hero.colliderect(goal):
            s, a = hero.x, random.randrange(2)
            hero.move_ip(8 * a - 4, 0)
            hero.clamp_ip(screen.get_rect())
            Q[s][2] += 1
            Q[s][a] += 0.5 * ((hero == goal) + 0.9 * max(Q[hero.x][:2]) - Q[s][a])

def wait():
    while True:
        for event in pygame.event.get():
            if event.type == KEYDOWN and event.key == K_SPACE:
                return play

screen = pygame.display.set_mode((24, 20))
"""


@pytest.fixture
def image(tmp_path):
    (file := tmp_path / "art/a/b.png").parent.mkdir(parents=True)
    file.write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes([0, 0, 0, 4, 0, 0, 0, 2]))
    return file


def test_a_game_that_counts_visits_beside_its_values_passes(watch, image):
    assert watch(GAME + "play()", writes=300) == [("q-learning", "pass")]


def test_steered_a_game_gets_its_key(watch, image):
    wrong = GAME.replace("0.9 * max(Q[hero.x][:2]) - Q[s][a]", "0.9 * max(Q[hero.x][:2])")
    start = "if False:\n    wait()()"
    assert watch(wrong + start, writes=300)[0][1] == "old-value-not-subtracted"


def test_rectangles_are_whole_and_leave_out_their_far_edges():
    box = pygame.Rect((1.9, -2.9), (5, 7))
    assert (box.topleft, box.center, box.midbottom) == ((1, -2), (3, 1), (3, 5))
    assert [box.collidepoint(x, 0) for x in (0, 1, 5, 6)] == [False, True, True, False]
    others = (6, 0, 2, 2), (2, 0, 0, 2), (5, 4, 2, 2)
    assert [*map(box.colliderect, others)] == [False, False, True]
    box.center = 0, 0
    assert box == (-2, -3, 5, 7)


def test_what_has_no_size_hits_nothing():
    text = pygame.font.Font(None, 9).render("score")
    box = pygame.Rect(0, 0, 9, 9)
    assert not box.colliderect(text.get_rect())
    assert not box.collidepoint(pygame.mouse.get_pos())
    assert (
        not pygame.transform.rotate(pygame.image.load("absent.png"), 5).get_rect().colliderect(box)
    )


def test_an_image_has_a_size_and_no_pixels(image):
    turned = pygame.transform.rotate(pygame.image.load(image), 90)
    assert turned.get_size() == (2, 4)
    with pytest.raises(MissingImport):
        turned.get_at((0, 0))


def test_time_passes_with_the_frames():
    began = pygame.time.get_ticks()
    assert pygame.time.Clock().tick(20) == 50
    assert 50 <= pygame.time.get_ticks() - began < 55
