import csv
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdps import MDP, InputError, load, load_policy, save, uniform_policy
from tests.strategies import small_mdps

HEADER = "state,action,next_state,probability,reward\n"
CLEAN = HEADER + "NA,go,007,0.7,1.5\nNA,go,é,0.2,-2\nNA,go,NA,0.1,0\n007,stay,007,1/3,0\n007,stay,é,2/3,4\n"
MEANING = (
    {
        ("NA", "go"): [(0.7, "007", 1.5, False), (0.2, "é", -2, True), (0.1, "NA", 0, False)],
        ("007", "stay"): [(1 / 3, "007", 0, False), (2 / 3, "é", 4, True)],
    },
    {"NA": 1},
)


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d)\.(\d)", r'"\1,\2"', CLEAN),
    "header spelling": CLEAN.replace(HEADER, "State,ACTION,Next State,Prob,Reward\n"),
    "column order": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "spaces": CLEAN.replace(",", " ,  "),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "title": 'My "model; v2, final\nsep=,\n\n' + CLEAN,
    "comment": CLEAN + "# checked\n",
    "extra columns": each_line(lambda line: f',{line},"a, note",'),
    "percentages": CLEAN.replace("0.7", "70%").replace("-2", "\N{MINUS SIGN}2"),
    "decomposed accent": CLEAN.replace("é,2/3", "e\u0301,2/3"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it(form, saved, meaning):
    assert meaning(load(saved(SAVED_AS[form]))) == MEANING


def test_a_txt_file_may_be_a_table(saved, meaning):
    assert meaning(load(saved(SAVED_AS["tabs"], "mdp.txt"))) == MEANING


def test_numbered_states_keep_their_numbers_and_the_first_row_starts(saved):
    mdp = load(saved(HEADER + "10,1,2,1,0\n2,0,1000000000000,1,0\n"))
    assert (mdp.states, mdp.actions) == (("2", "10", "1000000000000"), ("0", "1"))
    assert mdp.start.tolist() == [0, 1, 0]


def test_the_other_numbers_settle_what_a_mark_means(saved):
    text = HEADER.replace(",", ";") + "a;go;b;0,5;1,250\na;go;c;0,5;0\n"
    assert load(saved(text)).reward[0] == 1.25
    assert load(saved(HEADER + "a,go,b,1,1.250\n")).reward[0] == 1.25


BAD_TABLES = [
    (CLEAN.replace("0.2", "0.1"), "lines 2, 3, 4 (state NA, action go): probabilities sum to 0.9, not 1"),
    (CLEAN.replace("1/3", "0.333").replace("2/3", "0.666"), "fractions such as 1/3"),
    (CLEAN + "007,stay,é,2/3,4\n", "is an outcome repeated?"),
    (CLEAN.replace("1.5", "NaN"), "line 2 (state NA, action go): reward is nan"),
    (CLEAN.replace("1/3", "3-Jan"), "line 5: probability is '3-Jan', not a number"),
    (CLEAN.replace("1/3", "1/0"), "line 5: probability is '1/0'"),
    (CLEAN.replace("1.5", ""), "line 2: reward is empty"),
    (CLEAN.replace("NA,go,é", ",go,é"), "line 3: state is empty"),
    (CLEAN.replace("1.5", "1,5"), "line 2 has 6 cells, but the header has 5"),
    (CLEAN.replace("1.5", '"1,500"'), "could mark decimals or thousands"),
    (SAVED_AS["semicolons and decimal commas"].replace("1,5", "1.500"), "line 2: reward is '1.500'"),
    (HEADER.replace(",", ";") + "a;go;b;1;1,000\n", "could mark decimals or thousands"),
    (CLEAN.replace("-2", '"-2'), "line 3: unexpected end of data; is a quotation mark out of place?"),
    (CLEAN.replace("reward", "cost"), "the header on line 1 lacks reward"),
    (CLEAN.replace("reward", "reward,Reward"), "two columns are named reward"),
    (CLEAN.replace("reward", "reward,terminted"), "meant to be terminated"),
    (CLEAN.replace("reward", "reward,done"), "termination or a time limit"),
    (CLEAN.replace("reward", "reward,dones"), "termination or a time limit"),
    (CLEAN.replace("reward", "reward,is_terminal"), "meant to be terminated"),
    (CLEAN.replace("reward", "reward,Initial"), "meant to be start"),
    ("state,action,next_state,prob,reward,terminated\na,go,b,1,0,0\nb,go,a,1,5", "is the file cut off"),
    ('state,action,next_state,prob,reward\na,go,"(0,1)",1,0\n"(0, 1)",go,z,1,5', "spell them alike"),
    (CLEAN.replace("reward", "reward,terminated").replace("1.5", "1.5,maybe"), "not true or false"),
    (CLEAN.replace("go,NA", "go,na"), "line 4: next_state 'na' has no rows, but 'NA' has"),
    (HEADER + "0,a,1.0,1,0\n1,a,2.0,1,0\n", "next_state '1.0' has no rows, but '1' has"),
    (CLEAN + "Na,rest,NA,1,0\n", "line 7: nothing leads to state 'Na', and it looks like 'NA'"),
    (CLEAN + "#NA,rest,NA,1,0\n", "looks like a comment"),
    (HEADER.strip() + ",start\na,x,a,1,0,0.5\na,y,a,1,0,1\n", "two start probabilities"),
    (HEADER, "no rows below the header"),
    ("", "found no header"),
    (CLEAN.encode("cp1252"), "not UTF-8"),
    (CLEAN.encode("utf-16"), "not UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), BAD_TABLES)
def test_a_bad_or_ambiguous_table_names_the_cause(text, message, saved):
    with pytest.raises(InputError, match=re.escape(message)):
        load(saved(text))


def test_bad_rows_are_listed_with_their_true_lines(saved):
    rows = [f"{state},go,end,{0.5 if state >= 700 else 1},0,\n" for state in range(725)]
    rows[699] = '699,go,end,1,0,"three\nline\r\nnote"\n\n'
    with pytest.raises(InputError) as caught:
        load(saved("Title\n" + HEADER.strip() + ",note\n" + "".join(rows)))
    lines = str(caught.value).splitlines()
    assert lines[0].endswith("mdp.csv: 25 problems")
    assert lines[1].startswith("  line 706 (state 700, action go): probabilities sum to 0.5")
    assert lines[-1] == "  and 15 more"


LABELS = st.sampled_from(
    ["=1+1", "'=1", "'", "-1", "@x", "#1", "a", "A", "1", "1.0", 'x,"y"', "a\nb", "a\rb", "é"]
)


@settings(max_examples=40)
@given(small_mdps(), st.data(), st.sampled_from(["out.csv", "out.tsv"]))
def test_an_exported_table_loads_to_the_same_bits(saved, meaning, mdp, data, name):
    states, actions = (
        data.draw(st.lists(LABELS, min_size=n, max_size=n, unique=True)) for n in mdp.available.shape
    )
    mdp, path = replace(mdp, states=tuple(states), actions=tuple(actions)), saved("", name)
    save(mdp, path)
    assert meaning(load(path)) == meaning(mdp)


def test_a_formula_is_exported_as_text(tmp_path):
    save(MDP.from_outcomes(0, 0, 1, 1, -1, states=["=1+1", "-2"], actions=["@go"]), tmp_path / "out.csv")
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))[1][:3] == ["'=1+1", "'@go", "-2"]


def test_a_failed_export_leaves_the_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError, match="cannot keep the label ' a'"):
        save(MDP.from_outcomes(0, 0, 0, 1, 0, states=[" a"], actions=1), tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_policy_tables(saved):
    mdp = load("maximization-bias:actions=2")
    chosen = load_policy(mdp, saved("State;Action\nA;right\nB;bet-2\n"))
    assert chosen.tolist() == [[0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]]
    mixed = load_policy(mdp, saved("state,action,probability\nA,left,1/4\nA,right,75%\nB,bet-1,1\n"))
    assert mixed[0].tolist() == [0.25, 0.75, 0, 0]
    assert (load_policy(mdp, "uniform") == uniform_policy(mdp)).all()


def test_a_policy_may_leave_out_states_where_nothing_can_happen(saved):
    mdp = load({0: {0: [(1, 1, 5, True)], 1: [(1, 0, 0, False)]}, 1: {a: [(1, 1, 0, True)] for a in (0, 1)}})
    assert load_policy(mdp, saved("state,action\n0,1\n")).tolist() == [[0, 1], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action\nA,left\n", "state B has no row"),
        ("state,action\nA,left\nC,left\n", "line 3: the MDP has no state 'C'"),
        ("state,action\nA,left\nA,right\nB,bet-1\n", "lines 2 and 3 both give state A"),
        ("state,action\nA,left\nB,left\n", "the action is unavailable there"),
        ("state,action,probability\nA,left,0.9\nB,bet-1,1\n", "state A: probabilities sum to 0.9"),
    ],
)
def test_bad_policies(text, message, saved):
    with pytest.raises(InputError, match=message):
        load_policy(load("maximization-bias"), saved(text))
